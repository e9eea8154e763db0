package classify

import (
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// exceptions has the type names of Python's own errors, and of requests, urllib3, httpx, aiohttp and the SDKs on them. The first match counts.
var exceptions = []struct {
	class failure.Class
	fate  contract.Fate
	types []string
}{
	{failure.Cancelled, contract.Unanswered, []string{"CancelledError", "KeyboardInterrupt", "SystemExit"}},
	{failure.TransientInfrastructure, contract.Unsent, []string{
		"ConnectionRefusedError", "gaierror", "NewConnectionError", "ConnectError", "ConnectTimeout", "ConnectTimeoutError", "ClientConnectorError", "PoolTimeout",
	}},
	{failure.Timeout, contract.Unanswered, []string{"TimeoutError", "Timeout", "TimeoutException", "APITimeoutError", "TimeoutExpired"}},
	{failure.TransientInfrastructure, contract.Unanswered, []string{
		"ConnectionError", "IncompleteRead", "ChunkedEncodingError", "NetworkError", "RemoteProtocolError", "APIConnectionError", "ClientConnectionError", "ClientPayloadError",
	}},
}

// Exception says what the types of an exception and of its causes show. Types that it does not know show nothing.
func Exception(types []string) (failure.Class, contract.Fate) {
	for _, kind := range exceptions {
		if slices.ContainsFunc(types, func(name string) bool { return slices.Contains(kind.types, name) }) {
			return kind.class, kind.fate
		}
	}
	return "", 0
}

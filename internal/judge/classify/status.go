package classify

import (
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/words"
)

func isFailingStatus(status int) bool { return status >= 400 && status < 600 }

// statusIn finds an HTTP status that a message quotes, as in "HTTP 503" or "Error code: 429".
func statusIn(text string) int {
	if !strings.Contains(text, "4") && !strings.Contains(text, "5") {
		return 0
	}
	split := words.Split(ends(text, phraseWindow))
	for i, word := range split {
		if len(word) != 3 || (word[0] != '4' && word[0] != '5') || !isCount(word) {
			continue
		}
		isLabelled := i == 0 || slices.Contains(beforeStatus, split[i-1])
		isNamed := i+2 < len(split) && split[i+2] == "error" && (split[i+1] == "client" || split[i+1] == "server")
		isWholeReason := i == len(split)-1 && strings.HasSuffix(strings.TrimSpace(text), ": "+word)
		if isLabelled || isNamed || isWholeReason {
			status, _ := strconv.Atoi(word)
			return status
		}
	}
	return 0
}

var beforeStatus = []string{"status", "code", "http", "error", "returned", "response", "with"}

func classOfStatus(status int, origin Origin) failure.Class {
	switch status {
	case 400, 405, 406, 411, 414, 415, 422:
		return failure.SchemaError
	case 401, 407:
		return failure.AuthenticationFailed
	case 402:
		if origin == Model {
			return failure.QuotaExhausted
		}
		return failure.BusinessRule
	case 403, 451:
		return failure.PermissionDenied
	case 404, 410:
		return failure.NotFound
	case 408, 504, 524:
		return failure.Timeout
	case 409, 412, 423, 428:
		return failure.Conflict
	case 413:
		return failure.ContextOverflow
	case 429:
		return failure.RateLimited
	case 499:
		return failure.Cancelled
	case 501:
		return failure.ToolUnavailable
	}
	if (status >= 500 && status < 600) || status == 424 || status == 425 {
		return failure.TransientInfrastructure
	}
	return ""
}

package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/surface/gateway"
	"github.com/setback-dev/setback/internal/surface/mcpproxy"
	"github.com/setback-dev/setback/internal/testing/wire"
	"github.com/setback-dev/setback/setbackhttp"
)

// The surfaces whose tools are HTTP servers.

func post(ctx context.Context, route string, body []byte) *http.Request {
	r := must(http.NewRequestWithContext(ctx, http.MethodPost, address.String()+"/"+route, bytes.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	return r
}

func bodyOf(response *http.Response) string {
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func driveHTTP(p *process) {
	guard := p.libraryGuard()
	defer guard.Close()
	run := must(guard.Run(context.Background(), p.runID))
	defer run.Finish(p.ctx, nil)
	type maker = func(context.Context, json.RawMessage) (*http.Request, error)
	as := func(tool string) maker {
		return func(ctx context.Context, args json.RawMessage) (*http.Request, error) {
			return post(ctx, tool, args), nil
		}
	}
	transport := setbackhttp.NewTransport(guard, setbackhttp.Options{
		AttemptTimeout: timeout, Tools: map[string]maker{fallback: as(fallback), statusCheck: as(statusCheck)},
		Base: p.toolTransport(func(r *http.Request) (fate, int, []byte) {
			return inPlainHTTP(p.request(path.Base(r.URL.Path), must(io.ReadAll(r.Body))))
		}),
	})
	p.task(func(c call) wire.Answer {
		ctx := setbackhttp.WithStep(setback.WithRun(p.ctx, run), setbackhttp.Step{ID: c.step, Tool: c.tool, Arguments: c.arguments})
		response, err := transport.RoundTrip(post(ctx, c.tool, c.encoded()))
		if err != nil {
			stopped, _ := errors.AsType[*failure.Error](err)
			return wire.Answer{Failure: stopped, Text: err.Error()}
		}
		return wire.Answer{Done: response.StatusCode < 300, Failure: setbackhttp.ResultOf(response).Failure, Text: bodyOf(response)}
	})
}

func driveProxy(p *process) {
	guard := p.engineGuard()
	defer guard.Close()
	proxy := must(mcpproxy.New(guard, mcpproxy.Options{Name: p.runID, Upstream: address, Transport: p.toolTransport(p.answerMCP), Timeout: timeout}))
	defer proxy.Close(p.ctx)
	client := wire.Endpoint{URL: address.String(), Transport: p.transportTo(proxy, nil)}
	p.task(func(c call) wire.Answer { return client.CallTool(p.ctx, c.tool, c.encoded()) })
}

func (p *process) answerMCP(r *http.Request) (fate, int, []byte) {
	const invalidParams = -32602
	request, err := wire.ReadRequest(r.Body)
	if err != nil || request.Params.Name == "" {
		return fate{}, http.StatusOK, request.Result("", false)
	}
	switch f := p.request(request.Params.Name, request.Params.Arguments); {
	case f.Reply == declaredRefusal:
		return f, http.StatusOK, request.Error(invalidParams, "Invalid params")
	case f.Reply == success, f.Reply == anError && f.Status == 0:
		return f, http.StatusOK, request.Result(f.Text, f.Reply == anError)
	default:
		return inPlainHTTP(f)
	}
}

// driveGateway offers the model a hosted tool, which makes each request a write. The tools' names are those of models.
func driveGateway(p *process) {
	guard := p.engineGuard()
	defer guard.Close()
	options := gateway.Options{Upstream: address, Transport: p.toolTransport(p.answerAsProvider), Run: p.runID, Getenv: func(string) string { return "" }}
	served := must(gateway.New(guard, options))
	defer served.Close()
	transport := p.transportTo(served, nil)
	p.task(func(c call) wire.Answer {
		request := fmt.Appendf(nil, `{"model":%q,"input":%q,"tools":[{"type":"code_interpreter"}]}`, c.tool, c.encoded())
		response, err := transport.RoundTrip(post(p.ctx, "v1/responses", request))
		if err != nil {
			return wire.Answer{Text: err.Error()}
		}
		h, body := response.Header, bodyOf(response)
		if h.Get("Setback-Effect") == "" {
			return wire.Answer{Done: response.StatusCode == http.StatusOK, Text: body}
		}
		record := failure.Record{Effect: failure.Effect(h.Get("Setback-Effect"))}
		return wire.Answer{Failure: &failure.Error{Record: record, Reason: h.Get("Setback-Reason"), Escalation: h.Get("Setback-Escalation")}}
	})
}

func (p *process) answerAsProvider(r *http.Request) (fate, int, []byte) {
	var request struct{ Model, Input string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		panic(err)
	}
	f, status, _ := inPlainHTTP(p.request(request.Model, []byte(request.Input)))
	if f.Reply == success {
		return f, status, fmt.Appendf(nil, `{"object":"response","status":"completed","output":[],"metadata":%s}`, f.Text)
	}
	if f.Reply == anError && f.Status == 0 {
		status = http.StatusOK
	}
	return f, status, fmt.Appendf(nil, `{"error":{"message":%q}}`, f.Text)
}

package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// RemoteInbox is an operator's inbox on a server. A refusal is a *problem.Problem.
type RemoteInbox struct{ URL, Token string }

// List implements Inbox.
func (in RemoteInbox) List(ctx context.Context, filter store.Filter) ([]notify.Escalation, error) {
	query := url.Values{"run": {filter.Run}, "limit": {strconv.Itoa(filter.Limit)}}
	if !filter.OnlyOpen {
		query.Set("state", "all")
	}
	var list EscalationList
	err := in.call(ctx, http.MethodGet, "?"+query.Encode(), nil, &list)
	return list.Escalations, err
}

// View implements Inbox.
func (in RemoteInbox) View(ctx context.Context, id string) (e notify.Escalation, err error) {
	err = in.call(ctx, http.MethodPost, "/"+url.PathEscape(id)+"/view", nil, &e)
	return e, err
}

// Decide implements Inbox.
func (in RemoteInbox) Decide(ctx context.Context, id string, d Decision) (e notify.Escalation, err error) {
	body, _ := json.Marshal(d)
	err = in.call(ctx, http.MethodPost, "/"+url.PathEscape(id)+"/decision", body, &e)
	return e, err
}

func (in RemoteInbox) call(ctx context.Context, method, path string, body []byte, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, in.URL+"/v1/operator/escalations"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	request.Header = http.Header{"Authorization": {"Bearer " + in.Token}, "Content-Type": {"application/json"}}
	// A redirect would turn a decision into a GET.
	client := http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the server did not answer: %w", err)
	}
	defer response.Body.Close()
	return in.read(response, into)
}

// read decodes a reply, or returns the refusal that it holds.
func (in RemoteInbox) read(response *http.Response, into any) error {
	var refusal struct{ Error *problem.Problem }
	if response.StatusCode != http.StatusOK {
		into = &refusal
	}
	err := json.NewDecoder(response.Body).Decode(into)
	switch {
	case err == nil && response.StatusCode == http.StatusOK:
		return nil
	case err == nil && refusal.Error != nil:
		refusal.Error.Status = response.StatusCode
		return refusal.Error
	}
	return fmt.Errorf("%s answered %s, and not as setback serve does", in.URL, response.Status)
}

package stepapi

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

var sum = object{"api": "openai-chat", "validates": true, "request": object{"model": "small", "messages": []object{{"role": "user", "content": "Add up."}}}}

func (c *cluster) ask(question object) *reply {
	c.t.Cleanup(c.replicas[0].Close)
	return c.deliver("/v1/steps/ask", object{"request_id": "q", "run": theRun, "question": question})
}

func following(told *reply, outcome object) object {
	var e errand
	_ = json.Unmarshal([]byte(told.Body), &e)
	request := object{"request_id": "q", "run_id": "run", "turn": e.Turn}
	if outcome != nil {
		request["outcome"] = outcome
	}
	return request
}

func (c *cluster) follow(told *reply, outcome object) *reply {
	return c.deliver("/v1/steps/continue", following(told, outcome))
}

func said(text string) object {
	return object{"output": object{"choices": []object{{"message": object{"role": "assistant", "content": text}, "finish_reason": "stop"}}}}
}

const validate = `"action":"validate"`

func TestEachRequestOfAQuestionMayBeRepeated(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		first := c.expect(c.ask(sum), send)
		c.expect(c.ask(sum), first.Body)
		judging := c.expect(c.follow(first, said("42")), validate)
		c.expect(c.follow(first, said("42")), judging.Body)
		c.expect(c.post(1, "/v1/steps/continue", following(judging, object{})), "no_such_question")
		answer := c.expect(c.follow(judging, object{}), done, `"text":"42"`)
		c.expect(c.follow(judging, object{}), answer.Body)
		c.expect(c.follow(first, said("41")), "out_of_turn")
	})
}

func TestALongWaitForAModelIsAnsweredInPauses(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		began := time.Now()
		told := c.follow(c.ask(sum), object{"error": "slow down", "http_status": 429, "headers": object{"retry-after": "7"}})
		for c.expect(told, `"action":"pause"`); told.Action == "pause"; {
			told = c.follow(told, nil)
		}
		if c.expect(told, send); time.Since(began) < 7*time.Second {
			c.t.Errorf("it waited for %v", time.Since(began))
		}
	})
}

func TestAQuestionThatStaysWrongFails(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		told := c.ask(sum)
		for told.Action == "send" || told.Action == "validate" {
			outcome := said("41")
			if told.Action == "validate" {
				outcome = object{"error": "the total is wrong"}
			}
			told = c.follow(told, outcome)
		}
		c.expect(told, stop, `"error_class":"reasoning_error"`, `"message":"the total is wrong"`)
		if !strings.Contains(c.trace.String(), "mutate_prompt") {
			c.t.Errorf("the trace has no mutation: %s", &c.trace)
		}
	})
}

func TestAnObservedQuestionIsSentOnce(t *testing.T) {
	inCluster(t, 1, Options{Observe: true}, func(c *cluster) { c.expect(c.follow(c.ask(sum), said("41")), done, `"text":"41"`) })
	inCluster(t, 1, Options{Observe: true}, func(c *cluster) { c.expect(c.follow(c.ask(sum), timedOut), `"action":"pass"`) })
}

func TestABadQuestionNamesItsCause(t *testing.T) {
	for want, change := range map[string]object{
		"it must be openai-chat": {"api": "gemini"},
		"names a model":          {"request": object{}},
		"asks for a stream":      {"request": object{"model": "small", "stream": true}},
		"question.schema":        {"schema": object{"type": 7}},
	} {
		inCluster(t, 1, Options{}, func(c *cluster) { c.expect(c.ask(with(sum, change)), "invalid_request", want) })
	}
}

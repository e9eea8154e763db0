// Loop is a tool-calling agent on the official OpenAI SDK, guarded by Setback.
//
//	go run ./loop                                   # a scripted model: no key, no network
//	go run ./loop -url URL -model NAME "TASK"       # a real one, with the key in OPENAI_API_KEY
//
// The shop is a mock in either case. It fails its first look-up, and loses the reply to a refund.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/setbackhttp"
)

//go:embed contract.yaml
var contractText []byte

type settings struct {
	url, model, key, task string
	trace                 io.Writer
}

func main() {
	if err := start(); err != nil {
		fmt.Fprintln(os.Stderr, "loop:", err)
		os.Exit(1)
	}
}

func start() error {
	s := settings{task: "Order 17 arrived broken. Please refund it."}
	flag.StringVar(&s.url, "url", "", "the base URL of an OpenAI-style endpoint; left out, the model is scripted")
	flag.StringVar(&s.model, "model", "", "the model at that endpoint")
	tracePath := flag.String("trace", "", "a file for the trace, which setback audit reads")
	flag.Parse()
	switch {
	case s.url != "" && s.model == "":
		return errors.New("-url needs -model")
	case s.url != "":
		s.key = os.Getenv("OPENAI_API_KEY")
	case flag.NArg() > 0 || s.model != "":
		return errors.New("the scripted model knows one task; give -url for another task or model")
	default:
		server := httptest.NewServer(story())
		defer server.Close()
		s.url, s.model = server.URL, "scripted"
		fmt.Println("The model is scripted. Give -url and -model to use a real one.")
	}
	if flag.NArg() > 0 {
		s.task = strings.Join(flag.Args(), " ")
	}
	if *tracePath != "" {
		file, err := os.Create(*tracePath)
		if err != nil {
			return err
		}
		defer file.Close()
		s.trace = file
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return serve(ctx, s, newShop(), os.Stdout)
}

// serve does one task as one run.
func serve(ctx context.Context, s settings, store *shop, out io.Writer) error {
	contract, err := setback.ParseContract(contractText)
	if err != nil {
		return err
	}
	// With a Ledger here, the run would survive a restart too.
	guard, err := setback.New(setback.Options{Contract: contract, InMemory: true, Trace: s.trace, OnProgress: func(p setback.Progress) { fmt.Fprintln(out, " ", p.Text) }})
	if err != nil {
		return err
	}
	defer guard.Close()
	transport, err := setbackhttp.NewModelTransport(guard, setbackhttp.ModelOptions{})
	if err != nil {
		return err
	}
	run, err := guard.Run(ctx, "support-ticket")
	if err != nil {
		return err
	}
	a := agent{
		client: openai.NewClient(option.WithBaseURL(s.url), option.WithAPIKey(s.key), option.WithHTTPClient(&http.Client{Transport: transport})),
		model:  s.model, tools: store.tools(), out: out,
	}
	answer, err := a.solve(ctx, run, s.task)
	if err == nil {
		err = run.Answer(answer)
	}
	if err == nil {
		fmt.Fprintf(out, "answer: %q\n", answer)
	}
	fmt.Fprintf(out, "run %s; refunds made: %d\n", run.Finish(ctx, err).Status, store.refunds)
	return errors.Join(err, guard.Close())
}

package stepapi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// On a pipe, a request is the line "ID PATH BODY", and its reply the line "ID STATUS BODY". Replies come in any order.

// greetingID opens the first line, which says whether the engine has started.
const greetingID = "0"

// RefuseStart tells the client of a pipe why it will not be served.
func RefuseStart(out io.Writer, why error) {
	status, line := encodeReply(nil, &refusal{http.StatusBadRequest, "not_started", why.Error()})
	(&replies{out: out}).write([]byte(greetingID), status, line)
}

// ServePipe answers requests until in ends, and returns once all have been answered.
func (h *Handler) ServePipe(ctx context.Context, in io.Reader, out io.Writer) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer h.Drain()
	w := &replies{out: out}
	status, greeting := encodeReply(emptyReply{}, nil)
	w.write([]byte(greetingID), status, greeting)

	lines := bufio.NewReaderSize(in, 64<<10)
	for {
		line, err := readLine(lines)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading a request: %w", err)
		}
		// By a blank line, a client ends any request that it was interrupted in writing.
		if id, request, found := bytes.Cut(line, []byte(" ")); found {
			serving.Go(func() {
				status, reply := encodeReply(h.serveLine(ctx, request))
				w.write(id, status, reply)
			})
		}
	}
}

// readLine keeps no more of a line than shows that it is over the limit. One that the input's end cuts short is dropped.
func readLine(in *bufio.Reader) (line []byte, err error) {
	const room = maxBody + 1<<10
	for {
		part, err := in.ReadSlice('\n')
		if len(line) <= room {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (h *Handler) serveLine(ctx context.Context, request []byte) (any, error) {
	path, body, _ := bytes.Cut(request, []byte(" "))
	serve := routes[string(path)]
	switch {
	case serve == nil:
		return nil, noSuchRoute()
	case len(body) > maxBody:
		return nil, bodyTooLarge()
	}
	return serve(h, ctx, body)
}

type replies struct {
	mu  sync.Mutex
	out io.Writer
}

func (r *replies) write(id []byte, status int, line []byte) {
	framed := append(fmt.Appendf(make([]byte, 0, len(id)+len(" 200 ")+len(line)), "%s %d ", id, status), line...)
	r.mu.Lock()
	defer r.mu.Unlock()
	// A client that has gone needs no reply, and the end of its input follows.
	_, _ = r.out.Write(framed)
}

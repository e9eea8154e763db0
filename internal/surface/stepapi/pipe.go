package stepapi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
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
	p := &pipe{Handler: h, lines: bufio.NewReaderSize(in, 64<<10), replies: replies{out: out}}
	status, greeting := encodeReply(emptyReply{}, nil)
	p.write([]byte(greetingID), status, greeting)
	p.serveNext(ctx)
	p.serving.Wait()
	return p.err
}

type pipe struct {
	*Handler
	replies
	lines   *bufio.Reader
	serving sync.WaitGroup
	err     error
}

// serveNext leaves the reading to another goroutine, so that a request does not wait for one to wake.
func (p *pipe) serveNext(ctx context.Context) {
	id, request, err := p.readRequest()
	if err != nil {
		if !errors.Is(err, io.EOF) {
			p.err = fmt.Errorf("reading a request: %w", err)
		}
		p.Drain()
		return
	}
	p.serving.Go(func() { p.serveNext(ctx) })
	status, reply := encodeReply(p.serveLine(ctx, request))
	p.write(id, status, reply)
}

func (p *pipe) readRequest() (id, request []byte, err error) {
	// By a blank line, a client ends any request that it was interrupted in writing.
	for found := false; !found && err == nil; {
		var line []byte
		line, err = readLine(p.lines)
		id, request, found = bytes.Cut(line, []byte(" "))
	}
	return id, request, err
}

// readLine keeps no more of a line than shows that it is over the limit. One that the input's end cuts short is dropped.
func readLine(in *bufio.Reader) ([]byte, error) {
	const room = maxBody + 1<<10
	var parts [][]byte
	for size := 0; ; {
		part, err := in.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			return slices.Concat(append(parts, part)...), err
		}
		if size <= room {
			parts, size = append(parts, bytes.Clone(part)), size+len(part)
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

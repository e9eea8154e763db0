package jsontree

import "sync"

// Copy is a value that outlives its document, so that another goroutine can read it.
type Copy struct{ parser Parser }

var spareCopies = sync.Pool{New: func() any { return &Copy{Parser{slab: &slab{}}} }}

// Copy copies v with its index. v must exist.
func (v Value) Copy() *Copy {
	c, top := spareCopies.Get().(*Copy), v.p.nodes[v.i]
	p := &c.parser
	p.src, p.nodes = append(p.src[:0], v.Raw()...), append(p.nodes[:0], v.p.nodes[v.i:top.next]...)
	p.loose = v.p.loose
	p.cursorAt, p.cursorLine = 0, v.Line()
	if top.start > 0 {
		for i := range p.nodes {
			n := &p.nodes[i]
			n.start, n.end = n.start-top.start, n.end-top.start
			n.next -= v.i
		}
	}
	return c
}

// Value is valid until Release. Strings taken from it stay valid.
func (c *Copy) Value() Value { return Value{p: &c.parser} }

// Release gives the memory to a later Copy.
func (c *Copy) Release() {
	if cap(c.parser.src) <= longRecord {
		spareCopies.Put(c)
	}
}

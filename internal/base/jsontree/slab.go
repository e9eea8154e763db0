package jsontree

// slab cuts many strings from one allocation. Any of them keeps it alive, so short
// ones, such as the names that outlive a run, come from small slabs of their own.
type slab struct{ short, long []byte }

// take returns size bytes that nothing else uses. A nil slab allocates them.
func (s *slab) take(size int) []byte {
	const shortSlab, longSlab, fewestInSlab = 1 << 10, 32 << 10, 8
	if s == nil || size == 0 || size > longSlab/fewestInSlab {
		return make([]byte, size)
	}
	free, whole := &s.short, shortSlab
	if size > shortSlab/fewestInSlab {
		free, whole = &s.long, longSlab
	}
	if size > len(*free) {
		*free = make([]byte, whole)
	}
	// Taking from the end writes no pointer, which the collector would have to be told of.
	rest := len(*free) - size
	taken := (*free)[rest:len(*free):len(*free)]
	*free = (*free)[:rest]
	return taken
}

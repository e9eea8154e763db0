package call

// IsForCoding reports whether a tool is a well-known shell or editor.
func IsForCoding(tool string) bool {
	kind := kindOf(tool)
	return kind == Shell || kind == EditFile
}

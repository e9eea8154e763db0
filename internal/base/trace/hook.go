package trace

// NoteMark opens everything that Setback says to a model.
const NoteMark = "[setback] "

// The words with which Setback's hook opens what it says to a coding agent. Readers know them in the agent's own session.
const (
	// AdviceOpening is added to a failure.
	AdviceOpening = NoteMark + "This has worked for this error before: "
	// SentBackOpening is given in the place of a person's turn, when an answer is held.
	SentBackOpening = NoteMark + "You are sent back once. "
)

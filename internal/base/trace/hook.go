package trace

// The words with which Setback's hook opens what it says to a coding agent. Readers know them in the agent's own session.
const (
	// AdviceOpening is added to a failure.
	AdviceOpening = "[setback] This has worked for this error before: "
	// SentBackOpening is given in the place of a person's turn, when an answer is held.
	SentBackOpening = "[setback] You are sent back once. "
)

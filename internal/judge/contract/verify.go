package contract

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// Shows says what a status check's result shows of a write. A check that failed, other than by finding nothing, shows nothing.
func (v *Verify) Shows(variables cond.Variables) failure.Effect {
	switch {
	case failedToLook(variables):
	case v.OccurredWhen.Holds(variables) == v.NotOccurredWhen.Holds(variables):
	case v.OccurredWhen.Holds(variables):
		return failure.EffectOccurred
	default:
		return failure.EffectNotOccurred
	}
	return failure.EffectUnknown
}

func failedToLook(check cond.Variables) bool {
	return check.Class != "" && !FoundNothing(failure.Class(check.Class))
}

// FoundNothing reports whether a status check that ends in this class has looked, and so has an answer.
func FoundNothing(class failure.Class) bool {
	return class == failure.NotFound || class == failure.EmptyRetrieval
}

// MostChecks is how many status checks may follow one attempt.
const MostChecks = 3

// Doubt is where the attempts at a write stood when its status check was sent.
type Doubt struct {
	// Ending is that of the attempt which leaves most open.
	Ending Ending
	// Adrift means that an attempt was never reported, and its sender may be alive.
	Adrift bool
	// Quiet is the time since the latest attempt ended.
	Quiet time.Duration
}

// Conclusion is what a status check settles.
type Conclusion struct {
	Effect failure.Effect
	// TooEarly is how much later a check could settle what this one did not, or 0.
	TooEarly time.Duration
	// Why explains an unknown Effect that no wait would settle.
	Why string
}

// Conclude says what a live run may take from a status check. Not to see a write is evidence only once it can no longer appear.
func (v *Verify) Conclude(check cond.Variables, d Doubt) Conclusion {
	open := func(why string) Conclusion { return Conclusion{Effect: failure.EffectUnknown, Why: v.Tool + why} }
	shows := v.Shows(check)
	refusalStands := d.Ending == Refused && v.NotOccurredWhen.Expression == nil && !failedToLook(check)
	switch early := time.Duration(v.SettleAfter) - d.Quiet; {
	case shows == failure.EffectOccurred:
		return Conclusion{Effect: shows}
	case d.Adrift:
		return open(" does not show it, but the attempt was never reported and may still arrive.")
	case early > 0:
		return Conclusion{Effect: failure.EffectUnknown, TooEarly: early}
	case shows == failure.EffectUnknown && !refusalStands:
		return open(" shows neither that it did nor that it did not.")
	case v.SettleAfter == 0 && d.Ending == MayBeRunning:
		return open(" does not show it, but the attempt may still be running: verify.settle_after would say for how long.")
	}
	return Conclusion{Effect: failure.EffectNotOccurred}
}

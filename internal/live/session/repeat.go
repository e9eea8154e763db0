package session

import (
	"context"
	"slices"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/notes"
	"github.com/setback-dev/setback/internal/live/store"
)

// The books on calls that keep failing.

func (s *Session) streakOf(key string) *streak {
	return find(s.memory.Streaks, func(st *streak) bool { return st.Key == key })
}

func (s *Session) describeStreak(st *streak, described *call.Call) *contract.Streak {
	isRecent := func(p *pending) bool { return s.opts.Now.Sub(p.Began) < longestCall && !p.Recorded }
	otherWork := find(s.memory.Out, func(p *pending) bool { return isRecent(p) && p.Asked == nil && (p.MayChange || p.Background) })
	return &contract.Streak{
		Subject: described.Subject, Tool: described.Tool, Class: st.Class, Failures: st.Failures, Refusals: st.Refusals,
		Age: s.opts.Now.Sub(st.At), Unsteady: otherWork != nil || s.opts.Now.Sub(s.memory.Detached) < longestCall,
	}
}

func (s *Session) admitRepeat(ctx context.Context, p *pending, described *call.Call) *hold {
	st := s.streakOf(p.Key)
	if st == nil || s.wasAllowed(ctx, st) {
		return nil
	}
	bar := s.opts.Contract.AdmitRepeat(s.describeStreak(st, described))
	if bar == nil {
		return nil
	}
	held := holdOf(bar)
	if s.opts.Observe {
		return held
	}
	st.Refusals++
	if bar.ToPerson {
		held.Escalation = s.handOver(ctx, st, described, bar)
	}
	return held
}

// wasAllowed starts the count again if a person has asked for a retry.
func (s *Session) wasAllowed(ctx context.Context, st *streak) bool {
	if s.decisionOn(ctx, st.Entry) != store.Retry {
		return false
	}
	s.recordConsent(st.Event)
	st.reset()
	s.takeBack(st)
	return true
}

func (s *Session) handOver(ctx context.Context, st *streak, described *call.Call, bar *contract.Bar) string {
	if st.Entry == "" {
		st.Entry = s.escalate(ctx, described, &store.Escalation{
			Kind: store.KindFailure, Class: st.Class, FailedAt: st.At,
			Brief: store.Brief{
				Summary: "keeps failing, and the agent keeps repeating it.", Message: st.Message, Record: bar.Record,
				Needs: "Resolve the cause and retry, tell the agent what to do, or stop the run.", Silence: "Its repeats are refused.",
			},
		}, st.Event)
	}
	return st.Entry
}

// noteRepeat brings the books up to date with a call that has ended. A failure that only repeats the last has changed nothing new.
func (s *Session) noteRepeat(ctx context.Context, p *pending, described *call.Call, event string) (reply Reply) {
	var st streak
	if earlier := take(&s.memory.Streaks, func(st *streak) bool { return st.Key == p.Key }); earlier != nil {
		st = *earlier
	}
	result := ""
	if described.FailedForCertain() {
		result = described.ExactResult()
	}
	isRepeat := result != "" && result == st.Result
	failedToEdit := described.Kind == call.EditFile && result != ""
	switch {
	case p.Delegates, described.Waits(), p.MayChange && !isRepeat && !failedToEdit:
		s.noteChange(p.Key)
	case described.Succeeded():
		s.noteFreshLook()
	}
	if !isRepeat || p.Overtaken || described.Waits() {
		st.reset()
	}
	if described.Succeeded() {
		s.takeBack(&st)
	}
	if described.Succeeded() && p.MayChange {
		s.takeBackAll()
	}
	if result == "" {
		return reply
	}
	st.Key, st.IsCommand = p.Key, described.Command != nil
	st.Result, st.Class = result, described.Class
	st.At, st.Event = s.opts.Now, event
	st.Message = redact.Excerpt(described.Message, longestMessage)
	if !p.Overtaken && !described.Waits() {
		st.Failures++
	}
	if bar := s.opts.Contract.AfterRepeat(s.describeStreak(&st, described)); bar != nil && !s.opts.Observe {
		f := bar.Failure()
		f.Escalation = s.handOver(ctx, &st, described, bar)
		reply = Reply{ToModel: notes.Warning(f.Reason, f.Lifts), ToPerson: tellPerson(described, f)}
	}
	s.memory.Streaks = latest(append(s.memory.Streaks, st), mostStreaks)
	return reply
}

// noteChange says that any call may now have another result. by is the key of the call that made the change, or "".
func (s *Session) noteChange(by string) {
	m := &s.memory
	s.bearing = max(s.bearing, passing)
	for i := range m.Streaks {
		m.Streaks[i].reset()
	}
	for i := range m.Out {
		m.Out[i].Overtaken = m.Out[i].Overtaken || m.Out[i].Key != by
	}
	for i := range m.Doubts {
		m.Doubts[i].Changed = true
	}
}

// noteFreshLook allows for the tools that work only once something has been read, as an editor does.
func (s *Session) noteFreshLook() {
	for i := range s.memory.Streaks {
		if st := &s.memory.Streaks[i]; !st.IsCommand {
			st.reset()
		}
	}
}

func (st *streak) reset() { st.Failures, st.Refusals = 0, 0 }

// takeBack closes a streak's hand-over.
func (s *Session) takeBack(st *streak) {
	s.close(st.Entry)
	st.Entry = ""
}

// takeBackAll is for when the person has spoken, or the agent has made a change that worked.
func (s *Session) takeBackAll() {
	for i := range s.memory.Streaks {
		s.takeBack(&s.memory.Streaks[i])
	}
}

func (s *Session) close(entry string) {
	if entry != "" && !slices.Contains(s.closed, entry) {
		s.closed = append(s.closed, entry)
	}
}

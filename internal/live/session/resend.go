package session

import (
	"context"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/notes"
	"github.com/setback-dev/setback/internal/live/store"
)

// The books on outside effects whose replies were lost.

func (p *pending) repeats(d *doubt) bool {
	return slices.ContainsFunc(p.Outwards, func(o call.Outward) bool { return o.Action == d.Action })
}

func (s *Session) addDoubts(p *pending, loss contract.Loss, event, entry string) {
	s.dropDoubts(p.repeats)
	for _, o := range p.Outwards {
		s.memory.Doubts = append(s.memory.Doubts, doubt{Outward: o, Loss: loss, At: s.opts.Now, Pairing: p.Pairing, Event: event, Entry: entry})
	}
	s.memory.Doubts = latest(s.memory.Doubts, mostDoubts)
}

// dropDoubts leaves open the entry about a described write, which only the ledger's own evidence closes.
func (s *Session) dropDoubts(isOver func(*doubt) bool) {
	s.memory.Doubts = slices.DeleteFunc(s.memory.Doubts, func(d doubt) bool {
		over := isOver(&d)
		if over && d.Loss != contract.Unsettled {
			s.close(d.Entry)
		}
		return over
	})
}

// describeDoubt describes what p would be, if it were sent now.
func (s *Session) describeDoubt(d *doubt, p *pending) *contract.Resend {
	keyed := d.Key != "" && slices.Contains(p.Outwards, d.Outward)
	running := find(s.memory.Out, func(first *pending) bool { return first.Pairing == d.Pairing && first.Background })
	return &contract.Resend{
		Loss: d.Loss, Check: d.Check, Running: running != nil, Succeeded: d.Succeeded,
		Local: d.Local, Changed: d.Changed, Replied: d.Replied, CanAsk: s.opts.CanAsk, Keyed: keyed,
	}
}

// warnOfDoubt tells the agent at once what a resend would be told.
func (s *Session) warnOfDoubt(p *pending) Reply {
	bar := s.opts.Contract.AdmitResend(s.describeDoubt(find(s.memory.Doubts, p.repeats), p))
	if bar == nil {
		return Reply{}
	}
	return Reply{ToModel: notes.Warning(bar.Reason, bar.Lifts)}
}

func (s *Session) admitResend(ctx context.Context, p *pending, described *call.Call) *hold {
	for i := range s.memory.Doubts {
		if d := &s.memory.Doubts[i]; p.repeats(d) {
			if held := s.admitDespite(ctx, d, p, described); held != nil {
				return held
			}
		}
	}
	s.dropDoubts(p.repeats)
	return nil
}

func (s *Session) admitDespite(ctx context.Context, d *doubt, p *pending, described *call.Call) *hold {
	resend := s.describeDoubt(d, p)
	resend.Described = described.Declared() != ""
	switch s.decisionOn(ctx, d.Entry) {
	case store.NotDone:
		resend.Settled = failure.EffectNotOccurred
	case store.Done:
		resend.Settled = failure.EffectOccurred
		resend.Replied = d.Replied && d.Told == failure.EffectOccurred
	default:
	}
	bar := s.opts.Contract.AdmitResend(resend)
	if bar == nil {
		if resend.Replied || resend.Settled != "" {
			s.recordConsent(d.Event)
		}
		return nil
	}
	held := holdOf(bar)
	if s.opts.Observe {
		return held
	}
	d.Told, d.Replied = bar.Record.Effect, false
	if bar.ToPerson {
		held.Escalation = s.fileDoubt(ctx, d, described, bar)
	}
	return held
}

// fileDoubt puts a doubt in the inbox once it holds something up.
func (s *Session) fileDoubt(ctx context.Context, d *doubt, described *call.Call, bar *contract.Bar) string {
	if d.Entry != "" && s.decisionOn(ctx, d.Entry) == "" {
		return d.Entry
	}
	s.close(d.Entry)
	d.Entry = s.escalate(ctx, described, &store.Escalation{
		Kind: store.KindUnknownEffect, Class: bar.Class, FailedAt: d.At,
		Brief: store.Brief{
			Summary: "may or may not have taken effect, and the agent wants to send it again.", Message: bar.Reason, Record: bar.Record,
			Needs: "Find out whether it took effect, and mark it as done or not done.", Silence: "It is not sent again.",
		},
	}, d.Event)
	return d.Entry
}

package measure

// Flip is a task that succeeds in most of its trials on one side, and fails in most on the other.
type Flip struct {
	Task string `json:"task"`
	// Verdict is Better if B is the side that succeeds.
	Verdict Verdict `json:"verdict"`
	A       Trials  `json:"a"`
	B       Trials  `json:"b"`
}

// Trials is what one side did on one task.
type Trials struct {
	// Judged counts the trials that have a verdict.
	Judged    int `json:"judged"`
	Succeeded int `json:"succeeded"`
	// Episodes and Recovered count the episodes that are not eligible too.
	Episodes  int `json:"episodes"`
	Recovered int `json:"recovered"`
	Findings  int `json:"findings"`
}

func (s *side) trials() Trials {
	return Trials{s.judged, s.succeeded, s.episodes.of, s.episodes.hits, s.findings}
}

func (t Trials) mostlySucceed() bool { return 2*t.Succeeded > t.Judged }
func (t Trials) mostlyFail() bool    { return 2*t.Succeeded < t.Judged }

// flips lists the tasks that got worse, and then those that got better.
func (p *pairing) flips() []Flip {
	worse, better := []Flip{}, []Flip{}
	for _, t := range p.tasks() {
		switch a, b := t.unit[0].trials(), t.unit[1].trials(); {
		case a.mostlySucceed() && b.mostlyFail():
			worse = append(worse, Flip{p.name(t), Worse, a, b})
		case a.mostlyFail() && b.mostlySucceed():
			better = append(better, Flip{p.name(t), Better, a, b})
		}
	}
	return append(worse, better...)
}

package measure

import "testing"

func TestSuccessByRecovery(t *testing.T) {
	set := setOf(t,
		native("clean", noMatch, succeeded), native("lost", readGuide, failed), native("unjudged", denied),
		native("fixed", shipFails, editConfig, shipWorks, succeeded),
		native("half", shipFails, editConfig, shipWorks, denied, failed),
		native("boss", readGuide, succeeded), native("worker", start(`"parent_run_id":"boss"`), readGuide),
		native("intern", start(`"parent_run_id":"worker"`), denied),
	)
	same(t, "success", measured(t, set, "").Summary.SuccessByRecovery, SuccessByRecovery{Successes{2, 1}, Successes{1, 1}, Successes{2, 1}})
}

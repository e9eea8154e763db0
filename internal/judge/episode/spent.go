package episode

// renewRun starts the count of the whole run's spending again.
func (t *Tracker) renewRun() { t.cost = 0 }

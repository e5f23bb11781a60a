package addons

import "time"

// Shift lets time pass for certificates and, with hurry, leaves the invocation only its least budget.
func (w *Addons) Shift(later time.Duration, hurry bool) {
	if w.now = w.now.Add(later); hurry {
		w.until = time.Now()
	}
}

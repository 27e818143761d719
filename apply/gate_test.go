package apply

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestAnUrgentRequestOvertakesBulkWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(1)
		if err := g.enter(t.Context(), false); err != nil {
			t.Fatal(err)
		}
		var order []bool
		for _, urgent := range append(make([]bool, 20), true) {
			go func() {
				if g.enter(t.Context(), urgent) == nil {
					order = append(order, urgent)
					g.leave()
				}
			}()
			synctest.Wait()
		}
		g.leave()
		synctest.Wait()
		equal(t, "requests served", len(order), 21)
		equal(t, "bulk requests served first", slices.Index(order, true), 1)
	})
}

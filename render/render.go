// Package render turns what a commit declares into the objects of one environment.
package render

import "offshoot.dev/offshoot/render/model"

// Plan is an environment laid out, lacking only what the cluster knows.
// Bind never changes it, so it can be bound many times, and from many goroutines.
type Plan struct {
	// Needs lists the facts that Bind must be given.
	Needs model.Needs
}

// Package lazygc makes render and explain collect garbage less often. Importing it is enough.
//
// It is a package of its own, with few imports, because Go then initialises it ahead of the
// libraries, whose own initialisation would cost two collections.
package lazygc

import (
	"os"
	"runtime/debug"
)

const (
	// percent is where touching fresh pages starts to cost as much as collecting.
	percent = 600
	// softLimit keeps the garbage of a large application well below what a render may use.
	softLimit = 384 << 20
)

func init() {
	if len(os.Args) > 1 && (os.Args[1] == "render" || os.Args[1] == "explain") {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(softLimit)
	}
}

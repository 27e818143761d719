package gitsource

import (
	"path"
	"slices"
	"strings"
)

// MatchPath reports whether a pattern, written as for Differs, matches that very name,
// and whether it may match something below it.
func MatchPath(pattern, name string) (matches, leads bool) {
	s := selection{}.with(path.Join(".", strings.TrimSpace(pattern)))
	for part := range strings.SplitSeq(name, "/") {
		s = s.below(part)
		matches = s.everything()
		s = slices.DeleteFunc(s, func(rest []string) bool { return len(rest) == 0 })
	}
	return matches, len(s) > 0
}

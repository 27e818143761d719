package gitsource

import (
	"io/fs"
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

// LinkedPaths gives the patterns that Differs compares beside this one, because it goes through symlinks.
// The tree is one that Files or DirFS gave; in any other there are none.
func LinkedPaths(tree fs.FS, pattern string) []string {
	if f, ok := tree.(interface{ linkedPaths(string) []string }); ok {
		return f.linkedPaths(path.Join(".", strings.TrimSpace(pattern)))
	}
	return nil
}

// linkedPaths gives each symlink that a pattern names before its first wildcard, and the pattern as it reads from
// that link's target.
func (f files) linkedPaths(pattern string) (linked []string) {
	parts := strings.Split(pattern, "/")
	for i := range parts {
		name := path.Join(parts[:i+1]...)
		link, err := f.resolve(name, false)
		if err != nil {
			break
		}
		if link.mode&fs.ModeSymlink == 0 {
			continue
		}
		linked = append(linked, link.path)
		if target, err := f.resolve(name, true); err == nil {
			linked = append(linked, path.Join(target.path, path.Join(parts[i+1:]...)))
		}
	}
	return linked
}

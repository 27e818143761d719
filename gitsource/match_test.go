package gitsource

import "testing"

func TestMatchPathTellsANameFromWhatIsBelowIt(t *testing.T) {
	for _, tc := range []struct {
		pattern, name  string
		matches, leads bool
	}{
		{"src", "src", true, false},
		{"src", "src/a.go", false, false},
		{" ./src/*.go", "src", false, true},
		{"src/**", "src/a/b.go", true, true},
		{"**/*.log", "a/b.log", true, true},
		{"**/*.log", "b.log/a", false, true},
		{"app/[id]", "app/[id]", true, false},
	} {
		if matches, leads := MatchPath(tc.pattern, tc.name); matches != tc.matches || leads != tc.leads {
			t.Errorf("MatchPath(%q, %q) = %t, %t", tc.pattern, tc.name, matches, leads)
		}
	}
}

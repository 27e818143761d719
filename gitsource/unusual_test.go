package gitsource

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"offshoot.dev/offshoot/fixtures/gitserver"
)

func TestABranchWhoseNameIsNotUTF8IsLeftOut(t *testing.T) {
	server, work := served(t)
	work.Push("main:refs/heads/caf\xe9", "main:refs/heads/café")
	for _, url := range []string{work.URL, server.Dir("acme/shop")} {
		if got := slices.Sorted(maps.Keys(poll(t, open(t, url), Credentials{}).Heads)); !slices.Equal(got, []string{"café", "main"}) {
			t.Errorf("%s has %q", url, got)
		}
	}
}

func TestAShallowRemoteIsFetchedAndFollowed(t *testing.T) {
	server, work := served(t)
	base := Commit(work.Commit("Second", nil))
	work.Git("clone", "--bare", "--depth=1", "file://"+work.Dir, server.Dir("shallow"))
	r := open(t, server.URL+"/shallow.git")
	poll(t, r, Credentials{})
	tip := Commit(work.Commit("Third", content{"a.txt": "three"}))
	work.Git("push", server.Dir("shallow"), "HEAD:refs/heads/next")
	poll(t, r, Credentials{})
	if got := must(r.MergeBase(t.Context(), tip, base)); got != base {
		t.Errorf("MergeBase = %s, want %s", got, base)
	}
	wantFile(t, r, tip, "a.txt", "three")
}

func TestComparingATreeThatRepeatsItselfEnds(t *testing.T) {
	work := gitserver.Local(t)
	first := Commit(work.Commit("First", content{"a.txt": "one"}))
	tree := work.Git("rev-parse", "HEAD^{tree}")
	for range 12 {
		var entries strings.Builder
		for i := range 10 {
			fmt.Fprintf(&entries, "040000 tree %s\t%d\n", tree, i)
		}
		tree = must(work.GitInput(strings.NewReader(entries.String()), "mktree"))
	}
	swollen := Commit(work.Git("commit-tree", "-m", "A trillion files", tree))
	for pattern, want := range map[string]bool{"**/*.go": false, "**/9/a.txt": true} {
		if got := must(open(t, work.Dir).Differs(first, swollen, []string{pattern})); got != want {
			t.Errorf("Differs under %s = %t", pattern, got)
		}
	}
}

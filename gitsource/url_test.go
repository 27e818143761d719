package gitsource

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"offshoot.dev/offshoot/fixtures/gitserver"
)

func TestSpellingsOfOneRepositoryAreEqual(t *testing.T) {
	work := gitserver.Local(t)
	work.Commit("First", nil)
	link, linked := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "linked")
	check(t, os.Symlink(work.Dir, link))
	work.Git("worktree", "add", linked)

	seen := map[string]bool{}
	for _, group := range [][]string{
		{
			"https://example.com/acme/shop", "HTTP://Example.COM:80/acme/shop.git/", "https://me@example.com:443/acme//shop",
			"git@example.com:acme/shop.git", "example.com:/acme/shop", "ssh://git@example.com:22/acme/shop.git", " https://example.com/acme/shop\n",
		},
		{"https://example.com:8443/acme/shop"},
		{"https://example.com/acme/Shop"},
		{"https://github.com/Acme/Shop", "git@github.com:acme/shop"},
		{"https://acme@dev.azure.com/acme/web/_git/shop", "git@ssh.dev.azure.com:v3/acme/web/shop"},
		{"ssh://[::1]/shop", "git@[::1]:shop"},
		{work.Dir, work.Dir + "/", work.Dir + "/.git", "file://" + work.Dir, link, linked},
	} {
		want := must(ParseURL(group[0])).Canonical()
		if seen[want] {
			t.Errorf("%s is taken for another repository", group[0])
		}
		seen[want] = true
		for _, text := range group {
			if got := must(ParseURL(text)).Canonical(); got != want {
				t.Errorf("Canonical(%q) = %q, want %q", text, got, want)
			}
		}
	}
}

func TestURLParts(t *testing.T) {
	for text, want := range map[string]string{
		"https://Example.com:3000/a/b/shop.git": "example.com a/b/shop shop false false",
		"git@example.com:acme/shop.git":         "example.com acme/shop shop false true",
		"/srv/shop/.git":                        " srv/shop shop true false",
		"file:///srv/my%20shop.git":             " srv/my shop my shop true false",
	} {
		u := must(ParseURL(text))
		if got := fmt.Sprintf("%s %s %s %t %t", u.Host(), u.Path(), u.Name(), u.IsLocal(), u.IsSSH()); got != want {
			t.Errorf("%s has the parts %q, want %q", text, got, want)
		}
	}
}

func TestBadURLsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:hunter2@example.com/shop":    "--token-stdin",
		"ssh://me:hunter2@example.com/shop":      "--token-stdin",
		"me:hunter2@example.com:shop":            "--token-stdin",
		"https://ghp_hunter2@example.com/shop":   "--token-stdin",
		"https://me:hunter2%zz@example.com/shop": "not a repository's URL",
		"https://example.com/shop?token=hunter2": "query",
		"git://example.com/shop":                 "not supported",
		"file://shop":                            "absolute",
		"git@example.com:--help":                 "not a repository's URL",
		"https://example.com":                    "not a repository's URL",
		"./shop":                                 "absolute path",
		"":                                       "not a repository's URL",
	} {
		_, err := ParseURL(text)
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes the secret: %v", err)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"https://a@b:1/c.git", "git@[::1]:a", "file:///a", "ssh://a/~b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := ParseURL(text); err == nil && must(ParseURL(u.String())) != u {
			t.Errorf("%q does not survive printing", text)
		}
	})
}

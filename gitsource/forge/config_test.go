package forge

import (
	"strings"
	"testing"
)

func TestKindOf(t *testing.T) {
	for host, want := range map[string]Kind{"GitHub.com": GitHub, "gitlab.com": GitLab, "codeberg.org": Gitea, "github.com.example.com": ""} {
		if got := KindOf(host); got != want {
			t.Errorf("KindOf(%q) = %q, want %q", host, got, want)
		}
	}
}

func TestRepositoryIsLocated(t *testing.T) {
	for _, tc := range []struct {
		kind                   Kind
		repo, base, api, owner string
	}{
		{GitHub, "https://github.com/acme/shop.git", "", "https://api.github.com", "acme"},
		{GitHub, "https://github.com/acme/shop", "https://api.github.com/", "https://api.github.com", "acme"},
		{GitHub, "https://acme.ghe.com/acme/shop", "", "https://api.acme.ghe.com", "acme"},
		{GitHub, "https://me:secret@example.com/acme/shop/", "", "https://example.com/api/v3", "acme"},
		{GitHub, "https://ssh.example.com/acme/shop", "https://example.com/api/v3/", "https://example.com/api/v3", "acme"},
		{GitLab, "https://gitlab.com/acme/web/shop.git", "", "https://gitlab.com/api/v4", "acme/web"},
		{GitLab, "https://example.com/git/acme/web/shop", "https://example.com/git", "https://example.com/git/api/v4", "acme/web"},
		{GitLab, "https://example.com/github/shop", "https://example.com/git/api/v4", "https://example.com/git/api/v4", "github"},
		{Gitea, "https://example.com:3000/code/git/acme/shop", "", "https://example.com:3000/code/git/api/v1", "acme"},
	} {
		got, err := Config{Kind: tc.kind, RepositoryURL: tc.repo, BaseURL: tc.base}.locate()
		if err != nil || got.api.String() != tc.api || got.owner != tc.owner || got.name != "shop" {
			t.Errorf("%+v: got %v %s %s, %v", tc, got.api, got.owner, got.name, err)
		}
	}
}

func TestSettingsAreCheckedWithoutQuotingSecrets(t *testing.T) {
	const plain, secure = "http://example.com/acme/shop", "https://example.com/acme/shop"
	secret := func(key, value string) map[string][]byte { return map[string][]byte{key: []byte(value)} }
	token := secret("bearerToken", "hunter2")
	for _, tc := range []struct {
		name string
		c    Config
		want string
	}{
		{"token over plain HTTP", Config{Kind: Gitea, RepositoryURL: plain, Secret: token}, "--insecure"},
		{"token to a plain API", Config{Kind: GitLab, RepositoryURL: secure, BaseURL: "http://example.com", Secret: token}, "--insecure"},
		{"App over plain HTTP", Config{Kind: GitHub, RepositoryURL: plain, Secret: secret("githubAppID", "1")}, "--insecure"},
		{"plain HTTP allowed", Config{Kind: Gitea, RepositoryURL: plain, Secret: token, Insecure: true}, ""},
		{"plain HTTP with no token", Config{Kind: Gitea, RepositoryURL: plain}, ""},
		{"loopback", Config{Kind: Gitea, RepositoryURL: "http://[::1]:3000/acme/shop", Secret: token}, ""},
		{"unknown forge", Config{Kind: "svn", RepositoryURL: secure}, "--forge"},
		{"no owner", Config{Kind: Gitea, RepositoryURL: "https://example.com/shop"}, "OWNER/NAME"},
		{"bad URL", Config{Kind: Gitea, RepositoryURL: "https://me:hunter2@exa mple/a/b"}, "must look like"},
		{"token with a byte-order mark", Config{Kind: Gitea, RepositoryURL: secure, Secret: secret("password", "\uFEFFhunter2")}, "byte-order mark"},
		{"bad authority", Config{Kind: Gitea, RepositoryURL: secure, Secret: secret("ca.crt", "hunter2")}, "ca.crt"},
		{"bad App key", Config{Kind: GitHub, RepositoryURL: secure, Secret: secret("githubAppPrivateKey", "hunter2")}, "PEM"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := New(tc.c)
			if (err == nil) != (tc.want == "") || err != nil && (!strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2")) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func FuzzLocate(f *testing.F) {
	f.Add("https://me:secret@example.com/git/acme/shop.git", "https://example.com/git/api/v4")
	f.Fuzz(func(t *testing.T, repo, base string) {
		for _, kind := range []Kind{GitHub, GitLab, Gitea} {
			got, err := Config{Kind: kind, RepositoryURL: repo, BaseURL: base}.locate()
			if err == nil && (got.owner == "" || got.name == "" || got.api.Host == "" || got.api.User != nil) {
				t.Errorf("%s: got %+v", kind, got)
			}
		}
	})
}

package view

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"offshoot.dev/offshoot/fixtures/gitea"
)

// Forges add links, mentions and emoji after parsing, which only a real one shows.
func TestGiteaAddsNothingToAComment(t *testing.T) {
	server := gitea.Start(t)
	additions := regexp.MustCompile(`<a |<img|<input|<table|class="(emoji|mention|language-math)`)
	added := func(markdown string) int {
		body, _ := json.Marshal(map[string]string{"Mode": "comment", "Context": "/" + gitea.Login + "/shop", "Text": markdown})
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/api/v1/markdown", bytes.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"token " + server.Owner.Token}}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = reply.Body.Close() }()
		html, err := io.ReadAll(reply.Body)
		if err != nil || reply.StatusCode != http.StatusOK {
			t.Fatalf("%s, %v: %s", reply.Status, err, html)
		}
		return len(additions.FindAll(html, -1))
	}
	if got := added("#12 :tada: https://example.com"); got < 3 {
		t.Fatalf("Gitea made %d additions to text that asks for 3", got)
	}
	ours := added(Markdown(hostile("harmless"), MarkdownOptions{}))
	for _, written := range append(hostileTexts(), "@"+gitea.Login) {
		if got := added(Markdown(hostile(written), MarkdownOptions{})); got != ours && strings.TrimSpace(written) != "" {
			t.Errorf("with %q the comment has %d links, images and emoji, and otherwise %d", written, got, ours)
		}
	}
}

package forge_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"offshoot.dev/offshoot/gitsource/forge"
)

func TestVerifyWebhook(t *testing.T) {
	// The test vector that GitHub publishes.
	const (
		secret    = "It's a Secret to Everybody"
		body      = "Hello, World!"
		signature = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	)
	full := strings.Repeat("x", forge.MaxWebhookSize)
	for _, tc := range []struct {
		name, header, value, secret, body string
		want                              error
	}{
		{"GitHub", "X-Hub-Signature-256", "sha256=" + signature, secret, body, nil},
		{"Gitea", "X-Gitea-Signature", signature, secret, body, nil},
		{"Forgejo", "X-Forgejo-Signature", signature, secret, body, nil},
		{"GitLab", "X-Gitlab-Token", secret, secret, body, nil},
		{"a secret saved with a line break", "X-Gitea-Signature", signature, secret + "\r\n", body, nil},
		{"a changed body", "X-Hub-Signature-256", "sha256=" + signature, secret, body + "!", forge.ErrUnauthorized},
		{"a wrong token", "X-Gitlab-Token", secret[:5], secret, body, forge.ErrUnauthorized},
		{"unsigned", "X-GitHub-Event", "push", secret, body, forge.ErrUnauthorized},
		{"signed with the empty secret", "X-Gitea-Signature", "b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad", "", "", forge.ErrUnauthorized},
		{"at the limit", "X-Gitlab-Token", secret, secret, full, nil},
		{"over the limit", "X-Gitlab-Token", secret, secret, full + "x", forge.ErrTooLarge},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for _, length := range []int{len(tc.body), -1} {
				r := httptest.NewRequest(http.MethodPost, "/hooks/shop", strings.NewReader(tc.body))
				r.ContentLength = int64(length)
				r.Header.Set(tc.header, tc.value)
				if err := forge.VerifyWebhook(r, []byte(tc.secret)); !errors.Is(err, tc.want) {
					t.Errorf("with length %d: got %v, want %v", length, err, tc.want)
				}
			}
		})
	}
}

func TestVerifyWebhookSignedWithGitLabsSigningToken(t *testing.T) {
	// The test vector of Standard Webhooks, whose scheme GitLab follows.
	const (
		secret    = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
		timestamp = "1614265330"
		signature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	)
	for _, tc := range []struct {
		name, secret, timestamp, signature string
		want                               error
	}{
		{"one signature", secret, timestamp, signature, nil},
		{"one of several", secret, timestamp, "v1,b2xk " + signature, nil},
		{"a changed time", secret, "1614265331", signature, forge.ErrUnauthorized},
		{"another secret", "whsec_b3RoZXI=", timestamp, signature, forge.ErrUnauthorized},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := httptest.NewRequest(http.MethodPost, "/hooks/shop", strings.NewReader(`{"test": 2432232314}`))
			r.Header.Set("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek")
			r.Header.Set("webhook-timestamp", tc.timestamp)
			r.Header.Set("webhook-signature", tc.signature)
			if err := forge.VerifyWebhook(r, []byte(tc.secret)); !errors.Is(err, tc.want) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
		})
	}
}

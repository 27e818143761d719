package forge

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// MaxWebhookSize is the largest webhook body that is accepted, in bytes.
const MaxWebhookSize = 25 << 20

var (
	// ErrUnauthorized marks a webhook that is not proven to come from the forge: answer 401.
	ErrUnauthorized = errors.New("webhook refused")
	// ErrTooLarge marks a webhook over MaxWebhookSize: answer 413.
	ErrTooLarge = errors.New("the webhook is over the limit of 25 MiB")
)

// VerifyWebhook checks that one of the forges sent r knowing the secret, white
// space around which is ignored. It consumes the body without keeping it. An
// error that is neither ErrUnauthorized nor ErrTooLarge is a failure to read.
func VerifyWebhook(r *http.Request, secret []byte) error {
	secret = bytes.TrimSpace(secret)
	token := r.Header.Get("X-Gitlab-Token")
	signature := cmp.Or(
		strings.TrimPrefix(r.Header.Get("X-Hub-Signature-256"), "sha256="),
		r.Header.Get("X-Forgejo-Signature"),
		r.Header.Get("X-Gitea-Signature"))
	switch {
	case len(secret) == 0:
		return fmt.Errorf("%w: the application's Secret has no webhookSecret", ErrUnauthorized)
	case token == "" && signature == "":
		return fmt.Errorf("%w: it is not signed; set the webhook's secret on the forge", ErrUnauthorized)
	case r.ContentLength > MaxWebhookSize:
		return ErrTooLarge
	}
	mac := hmac.New(sha256.New, secret)
	size, err := io.Copy(mac, io.LimitReader(r.Body, MaxWebhookSize+1))
	if size > MaxWebhookSize {
		return ErrTooLarge
	}
	if err != nil {
		return fmt.Errorf("read the webhook: %w", err)
	}
	// GitLab sends the secret itself. Comparing digests hides its length too.
	given, want := sha256.Sum256([]byte(token)), sha256.Sum256(secret)
	if hmac.Equal(given[:], want[:]) || hmac.Equal([]byte(signature), hex.AppendEncode(nil, mac.Sum(nil))) {
		return nil
	}
	return fmt.Errorf("%w: its secret differs from webhookSecret", ErrUnauthorized)
}

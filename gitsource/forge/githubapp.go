package forge

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"
)

// renewBefore leaves a token enough life for a long fetch.
const renewBefore = 5 * time.Minute

// githubApp trades an App's private key for installation tokens, limited to one repository.
type githubApp struct {
	id           string
	installation int64
	key          *rsa.PrivateKey
	repository   string
	transport    *transport

	renewing turn
	current  atomic.Pointer[github.InstallationToken]
}

func newGitHubApp(c Config, repo repository, t *transport) (*githubApp, error) {
	app := &githubApp{id: c.value("githubAppID"), repository: repo.name, transport: t, renewing: make(turn, 1)}
	var problems []error
	if app.id == "" {
		problems = append(problems, errors.New("the Secret lacks githubAppID; it is on the App's settings page"))
	}
	var err error
	if app.installation, err = strconv.ParseInt(c.value("githubAppInstallationID"), 10, 64); err != nil {
		problems = append(problems, errors.New("the Secret's githubAppInstallationID must be the number that ends the installation's URL"))
	}
	if app.key, err = jwt.ParseRSAPrivateKeyFromPEM([]byte(c.value("githubAppPrivateKey"))); err != nil {
		problems = append(problems, errors.New("the Secret's githubAppPrivateKey must be the App's private key in PEM form"))
	}
	return app, errors.Join(problems...)
}

func (a *githubApp) GitToken(ctx context.Context) (username, password string, err error) {
	password, err = a.token(ctx)
	return "x-access-token", password, err
}

func (a *githubApp) token(ctx context.Context) (string, error) {
	if err := a.renewing.take(ctx); err != nil {
		return "", err
	}
	defer a.renewing.release()
	if current := a.current.Load(); time.Until(current.GetExpiresAt().Time) > renewBefore {
		return current.GetToken(), nil
	}
	apps, err := a.asApp()
	if err != nil {
		return "", err
	}
	fresh, _, err := apps.CreateInstallationToken(ctx, a.installation, &github.InstallationTokenOptions{Repositories: []string{a.repository}})
	if err == nil && fresh.GetToken() == "" {
		err = errNotAPI
	}
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code < 500 {
		// Not wrapped: a 404 here must not pass for a deleted comment.
		err = fmt.Errorf("%s; check the Secret's githubApp keys, and that the App is installed on this repository", refused.answer())
	}
	if err != nil {
		return "", failed("sign in as the GitHub App", err)
	}
	a.current.Store(fresh)
	return fresh.GetToken(), nil
}

func (a *githubApp) refused(token string) {
	if current := a.current.Load(); current.GetToken() == token {
		a.current.CompareAndSwap(current, nil)
	}
}

// login returns the name that the App comments under.
func (a *githubApp) login(ctx context.Context) (string, error) {
	apps, err := a.asApp()
	if err != nil {
		return "", err
	}
	app, _, err := apps.Get(ctx, "")
	if app.GetSlug() == "" {
		return "", err
	}
	return app.GetSlug() + "[bot]", nil
}

// asApp returns a client that speaks as the App itself for the next few minutes.
func (a *githubApp) asApp() (*github.AppsService, error) {
	// GitHub allows ten minutes; a minute at each end is left for clock drift.
	now := time.Now()
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    a.id,
		IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(now.Add(9 * time.Minute)),
	}).SignedString(a.key)
	if err != nil {
		return nil, fmt.Errorf("sign with githubAppPrivateKey: %w", err)
	}
	rest, err := githubClient(a.transport, github.WithAuthToken(signed))
	if err != nil {
		return nil, err
	}
	return rest.Apps, nil
}

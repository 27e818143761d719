package console

import (
	"context"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"sync"
	"time"

	"offshoot.dev/offshoot/preview/ops"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxBody holds a Secret's whole mebibyte, percent-encoded.
	maxBody = 4 << 20
	// patience bounds the requests to the cluster that one page or change makes.
	patience = 30 * time.Second
)

var errSignedOut = errors.New("not signed in")

// visitor is whoever sent a request.
type visitor struct {
	*ops.Client
	// key is the same for requests with the same credentials.
	key string
}

// door decides whose credentials a request uses.
type door interface {
	// admit returns errSignedOut for a stranger.
	admit(*http.Request) (*visitor, error)
	// turnAway answers a request for a page from a stranger, or from someone whom the cluster does not know.
	turnAway(s *site, w http.ResponseWriter, r *http.Request, cause error)
	// route adds the ways in and out.
	route(*site, *http.ServeMux)
}

type site struct {
	door      door
	overviews overviews
	templates func() *template.Template
	version   func() string
}

func newSite(d door) *site {
	return &site{door: d, templates: sync.OnceValue(parseTemplates), version: sync.OnceValue(staticVersion)}
}

// handler keeps names that users choose under /apps, clear of our own routes and the controller's.
func (s *site) handler(origins *http.CrossOriginProtection) http.Handler {
	const (
		environment = "/apps/{application}/{environment}"
		workload    = environment + "/{kind}/{workload}"
	)
	mux := http.NewServeMux()
	s.door.route(s, mux)
	mux.HandleFunc("GET /static/{version}/{file}", s.serveStatic)
	mux.Handle("GET /events", s.stream(s.overviews.follow))
	mux.Handle("GET /events/{application}/{environment}", s.stream(followEnvironment))

	mux.Handle("GET /{$}", s.page(s.applicationsPage))
	mux.Handle("GET /apps/{application}", s.page(s.applicationPage))
	mux.Handle("GET "+environment, s.page(environmentPage))
	mux.Handle("GET "+workload, s.page(variablesPage))
	mux.Handle("GET "+workload+"/secrets", s.page(secretsPage))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		s.showError(w, &refusal{http.StatusNotFound, "There is no such page", "Check the address, or start from the applications."})
	})

	mux.Handle("POST "+environment+"/restart", s.change(restartPending))
	mux.Handle("POST "+environment+"/up", s.change(wake))
	mux.Handle("POST "+environment+"/sleep", s.change(sleep))
	mux.Handle("POST "+workload+"/restart", s.change(restartWorkload))
	mux.Handle("POST "+workload+"/variables/set", s.change(setVariable))
	mux.Handle("POST "+workload+"/variables/delete", s.change(deleteVariable))
	mux.Handle("POST "+workload+"/variables/restore", s.change(restoreVariable))
	mux.Handle("POST "+workload+"/secrets/set", s.change(setSecret))
	mux.Handle("POST "+workload+"/secrets/delete", s.change(deleteSecret))
	mux.Handle("POST "+workload+"/secrets/rollback", s.change(rollBackSecret))
	mux.Handle("POST "+workload+"/secrets/reveal", s.action(revealSecret))

	guarded := http.MaxBytesHandler(origins.Handler(mux), maxBody)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		guarded.ServeHTTP(w, r)
	})
}

// request is one request of a visitor who was let in.
type request struct {
	*visitor
	*http.Request
}

// target reads the environment that the path names.
func (r request) target(ctx context.Context) (*ops.Target, error) {
	application, environment := r.PathValue("application"), r.PathValue("environment")
	t, err := r.Get(ctx, application, environment)
	if errors.Is(err, ops.ErrNotFound) {
		// The operation's own words are about flags.
		err = &refusal{http.StatusNotFound, "There is no " + application + "/" + environment,
			"A preview goes with its branch or pull request. If this one is on its way, it will appear here."}
	}
	return t, err
}

// page serves what build puts into a page, or else a page that says why not.
func (s *site) page(build func(context.Context, request, *page) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		p := s.newPage()
		v, err := s.door.admit(r)
		if err == nil {
			p.follow(r.PathValue("application"), r.PathValue("environment"))
			p.User, err = v.WhoAmI(ctx)
		}
		if err == nil {
			err = build(ctx, request{v, r}, p)
		}
		if err != nil {
			p.refuse(refusalOf(err))
		}
		if p.status == http.StatusUnauthorized {
			s.door.turnAway(s, w, r, err)
			return
		}
		s.show(w, p)
	})
}

func (s *site) showError(w http.ResponseWriter, cause *refusal) {
	p := s.newPage()
	p.refuse(cause)
	s.show(w, p)
}

// answer is what the script gets for a POST.
type answer struct {
	Message  string   `json:"message,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Value is a revealed secret.
	Value string `json:"value,omitempty"`
	Error string `json:"error,omitempty"`
}

// operation acts on an environment for a visitor.
type operation func(context.Context, request, *ops.Target) (answer, error)

func (s *site) action(do operation) http.Handler {
	run := func(r *http.Request) (answer, error) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		v, err := s.door.admit(r)
		if err != nil {
			return answer{}, err
		}
		if r.ParseForm() != nil {
			return answer{}, invalid("The form could not be read. A value may be at most 1 MiB.")
		}
		t, err := request{v, r}.target(ctx)
		if err != nil {
			return answer{}, err
		}
		return do(ctx, request{v, r}, t)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := run(r)
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			cause := refusalOf(err)
			result = answer{Error: cause.Text}
			w.WriteHeader(cause.Status)
		}
		_ = json.NewEncoder(w).Encode(result)
	})
}

// refusal is an error as a visitor sees it.
type refusal struct {
	Status      int
	Title, Text string
}

func (e *refusal) Error() string { return e.Text }

func invalid(text string) error { return &refusal{http.StatusBadRequest, "That cannot be done", text} }

func refusalOf(err error) *refusal {
	if cause, ok := errors.AsType[*refusal](err); ok {
		return cause
	}
	text := sentence(err.Error())
	switch {
	case errors.Is(err, errSignedOut), errors.Is(err, ops.ErrUnauthorized):
		return &refusal{http.StatusUnauthorized, "Sign in", "Your session has ended. Reload the page to sign in again."}
	case errors.Is(err, ops.ErrForbidden):
		return &refusal{http.StatusForbidden, "You do not have access", text}
	case errors.Is(err, ops.ErrNotFound):
		return &refusal{http.StatusNotFound, "Not found", text}
	case errors.Is(err, ops.ErrNotInstalled):
		return &refusal{http.StatusNotFound, "Offshoot is not installed here", text}
	case errors.Is(err, ops.ErrInvalid), errors.Is(err, ops.ErrRefused):
		return &refusal{http.StatusBadRequest, "That cannot be done", text}
	}
	return &refusal{http.StatusBadGateway, "The cluster did not answer", text}
}

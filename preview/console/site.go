package console

import (
	"errors"
	"net/http"

	"offshoot.dev/offshoot/preview/ops"
)

var errSignedOut = errors.New("not signed in")

type visitor struct{ *ops.Client }
type door interface {
	admit(*http.Request) (*visitor, error)
}
type tokenDoor struct {
	server     *ops.Server
	secureHost string
}

func (*tokenDoor) admit(*http.Request) (*visitor, error) { return nil, errSignedOut }

type site struct{}
type refusal struct {
	Status      int
	Title, Text string
}

func newSite(door) *site                                             { return &site{} }
func (*site) handler(*http.CrossOriginProtection) http.Handler       { return http.NotFoundHandler() }
func (*site) showError(http.ResponseWriter, *http.Request, *refusal) {}
func ownPath(string) string                                          { return "/" }

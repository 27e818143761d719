package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"offshoot.dev/offshoot/preview/ops"
)

// Streams are where a command reads and writes, and whether each is a terminal.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer

	InTerminal, OutTerminal, ErrTerminal bool
}

// StandardStreams returns the process's own.
func StandardStreams() Streams {
	isTerminal := func(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
	return Streams{
		In: os.Stdin, Out: os.Stdout, Err: os.Stderr,
		InTerminal: isTerminal(os.Stdin), OutTerminal: isTerminal(os.Stdout), ErrTerminal: isTerminal(os.Stderr),
	}
}

// session is what all commands share: the streams, the common flags, and the way to the cluster.
type session struct {
	Streams
	version string

	kubeconfig, kubeContext, namespace string
	// application and environment are -a and -e, on commands that call targetFlags.
	application, environment string
	// output is -o, on commands that call outputFlag. Empty means text.
	output string

	started bool
	cached  *ops.Client
}

// restConfig loads the user's credentials, or the pod's. Requests are not throttled.
func (s *session) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.kubeContext}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	config.QPS = -1
	config.UserAgent = "offshoot/" + s.version
	return config, nil
}

// client returns the operations, made with the user's credentials. It sends no request.
func (s *session) client() (*ops.Client, error) {
	if s.cached != nil {
		return s.cached, nil
	}
	config, err := s.restConfig()
	if err != nil {
		return nil, err
	}
	s.cached, err = ops.New(config, s.namespace)
	return s.cached, err
}

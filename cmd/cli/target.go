package cli

import (
	"context"

	"github.com/spf13/cobra"

	"offshoot.dev/offshoot/preview/ops"
)

// targetFlags adds -a and -e.
func (s *session) targetFlags(cmd *cobra.Command) {
	s.applicationFlag(cmd)
	cmd.Flags().StringVarP(&s.environment, "environment", "e", "", "the environment, or its branch (default the current branch)")
}

// applicationFlag adds -a alone.
func (s *session) applicationFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.application, "application", "a", "", "the application; --project works too (default the one of this checkout)")
}

// target finds the existing environment that -a, -e and the checkout point at, for reading.
func (s *session) target(ctx context.Context) (*ops.Client, *ops.Target, error) {
	client, err := s.client()
	if err != nil {
		return nil, nil, err
	}
	target, err := client.Find(ctx, s.selector(false))
	return client, target, err
}

func (s *session) selector(change bool) ops.Selector {
	return ops.Selector{Application: s.application, Environment: s.environment, Dir: ".", Change: change}
}

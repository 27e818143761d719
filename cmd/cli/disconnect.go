package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/preview/ops"
)

func newDisconnectCommand(s *session) *cobra.Command {
	var (
		w     waiting
		purge bool
	)
	cmd := &cobra.Command{
		Use:   "disconnect [APPLICATION]",
		Short: "Remove an application and its previews",
		Long: `Disconnect removes an application's previews, with their volumes and secrets, and stops following
its repository. The baseline keeps running, as do the environments of an application with no
repository, unless you add --purge. That deletes their data too. It needs the admin role.`,
		Example: `  offshoot disconnect shop
  offshoot disconnect shop --purge`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: firstArguments(1, s.completion(applicationNames)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := nameInPlaceOf("-a", &s.application, args); err != nil {
				return err
			}
			return s.disconnect(cmd.Context(), purge, w)
		},
	}
	s.applicationFlag(cmd)
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete the baseline, its data and the application's Secret")
	w.flags(cmd, true, "everything is gone")
	return cmd
}

func (s *session) disconnect(ctx context.Context, purge bool, w waiting) error {
	client, err := s.client()
	if err != nil {
		return err
	}
	a, err := client.FindApplication(ctx, ops.Selector{Application: s.application, Dir: ".", Certain: true})
	if err != nil {
		return err
	}
	if err := client.Disconnect(ctx, a, purge); err != nil {
		return err
	}
	if !w.wait {
		s.result("✔ %s is being disconnected", a.Name)
		return nil
	}
	ctx, cancel := w.bound(ctx)
	defer cancel()
	if err := client.AwaitDisconnect(ctx, a, s.step); err != nil {
		return err
	}
	s.result("✔ Disconnected %s", a.Name)
	switch {
	case a.Annotations[api.PurgeAnnotation] != "":
	case !a.HasRepository():
		s.result("  Its environments keep running, and nothing updates them.")
	case a.Spec.Baseline:
		s.result("  Its baseline keeps running in the namespace %s, and nothing updates it.", a.Status.BaselineNamespace)
	}
	return nil
}

func newSuspendCommand(s *session) *cobra.Command {
	return suspension(s, true, &cobra.Command{
		Use:   "suspend [APPLICATION]",
		Short: "Stop applying pushes and repairing drift",
		Long: `Suspend leaves everything running as it is: no push is applied, no drift is undone, and no preview
comes or goes. It acts on the whole application, which needs the admin role, or with -e on one environment.`,
	})
}

func newResumeCommand(s *session) *cobra.Command {
	return suspension(s, false, &cobra.Command{
		Use:   "resume [APPLICATION]",
		Short: "Undo suspend",
		Long: `Resume applies what was pushed meanwhile, and undoes changes that were made to the objects by hand.
It acts on the whole application, which needs the admin role, or with -e on one environment.`,
	})
}

func suspension(s *session, suspend bool, cmd *cobra.Command) *cobra.Command {
	cmd.Example = strings.ReplaceAll("  offshoot VERB shop\n  offshoot VERB -e feature/login", "VERB", cmd.Name())
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), firstArguments(1, s.completion(applicationNames))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := nameInPlaceOf("-a", &s.application, args); err != nil {
			return err
		}
		subject, err := s.suspend(cmd.Context(), suspend)
		if err != nil {
			return err
		}
		verb := "Resumed"
		if suspend {
			verb = "Suspended"
		}
		s.result("✔ %s %s", verb, subject)
		return nil
	}
	s.targetFlags(cmd)
	cmd.Flags().Lookup("environment").Usage = "one environment, or its branch (default the whole application)"
	return cmd
}

// suspend returns the name of what it acted on.
func (s *session) suspend(ctx context.Context, suspend bool) (string, error) {
	client, err := s.client()
	if err != nil {
		return "", err
	}
	if s.environment == "" {
		a, err := client.FindApplication(ctx, s.selector(true))
		if err != nil {
			return "", err
		}
		return a.Name, client.SuspendApplication(ctx, a, suspend)
	}
	t, err := client.Find(ctx, s.selector(true))
	if err != nil {
		return "", err
	}
	if !suspend && t.Application.Spec.Suspend {
		s.warn("all of " + t.Application.Name + " is suspended too; resume it without -e")
	}
	return t.String(), client.SuspendEnvironment(ctx, t, suspend)
}

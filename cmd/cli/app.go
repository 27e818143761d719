package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/preview/ops"
	"offshoot.dev/offshoot/preview/view"
	"offshoot.dev/offshoot/render/model"
)

// parent makes a command that only holds others. Unlike cobra's default, a mistyped one is wrong usage.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			return usagef("%q has no command %q; %s", cmd.CommandPath(), args[0], model.Suggest(args[0], names))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}

func newAppCommand(s *session) *cobra.Command {
	apps := workloads{s, model.KindApp}
	return parent("app", "Change a workload's variables, secrets and links, or restart it",
		apps.envCommand(), apps.secretCommand(), apps.restartCommand(),
		apps.linkCommand(), apps.unlinkCommand(), apps.linksCommand(), newDeployCommand(s))
}

func newFunctionCommand(s *session) *cobra.Command {
	functions := workloads{s, model.KindFunction}
	cmd := parent("function", "Change a function's variables and secrets", functions.envCommand(), functions.secretCommand())
	cmd.Aliases = []string{"fn"}
	return cmd
}

// workloads makes the commands for one kind of workload.
type workloads struct {
	*session
	kind string
}

// subject is one workload of one environment.
type subject struct {
	*ops.Client
	target *ops.Target
	id     model.WorkloadID
}

func (w subject) String() string {
	return fmt.Sprintf("%s in %s", view.Clean(typedName(w.id)), w.target)
}

func (k workloads) subject(ctx context.Context, typed string, change bool) (subject, error) {
	client, t, err := k.find(ctx, change)
	if err != nil {
		return subject{}, err
	}
	id, err := client.Workload(ctx, t, k.kind, typed)
	return subject{client, t, id}, err
}

// command adds what every command on a workload has.
func (k workloads) command(cmd *cobra.Command) *cobra.Command {
	k.targetFlags(cmd)
	k.outputFlag(cmd)
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = firstArguments(1, k.completion(k.workloadNames))
	}
	return cmd
}

func restartFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("restart", false, "replace the pods now, so that they get the change")
}

// changeResult is the result of a change. Scripts rely on its keys.
type changeResult struct {
	Application string           `json:"application"`
	Environment string           `json:"environment,omitempty"`
	Workload    model.WorkloadID `json:"workload,omitempty"`
	*ops.Outcome
}

// printOutcome says where a change went, and whether the pods have it. what reads like "Environment updated".
func (s *session) printOutcome(cmd *cobra.Command, what string, w subject, outcome *ops.Outcome) error {
	result := changeResult{w.target.Application.Name, w.target.Environment.ShortName(), w.id, outcome}
	err := s.printData(result, func() error {
		if outcome.Unchanged {
			what = "Nothing to change"
		}
		s.result("✔ %s for %s", what, w)
		switch state := rowOf(w.target.Application, w.target.Environment).State; {
		case state == api.StateSuspended:
			s.result(`  Saved. Nothing is applied until "offshoot resume".`)
		case state == api.StateAsleep || state == api.StateQueued:
			s.result("  Saved. Its pods get it when the preview wakes.")
		case outcome.Restarted && outcome.Answered:
			s.result("  Its pods are restarting with the saved values.")
		case outcome.Restarted:
			s.result("  Saved. Its pods restart once the controller gets to it.")
		case outcome.RestartToApply || !outcome.Answered && !outcome.Unchanged:
			s.result("  Saved. Its pods keep their current values until they restart.")
			s.result("  Apply it now: offshoot app restart %s%s   (or add --restart next time)",
				shellWord(typedName(w.id)), s.sameTarget(cmd, w.target))
		case !outcome.Unchanged:
			s.result("  Saved. No restart is needed.")
		}
		return nil
	})
	s.warn(outcome.Warnings...)
	if len(outcome.Problems) > 0 {
		s.warn(w.target.String() + ` has errors that keep it from being updated; "offshoot status" lists them`)
	}
	return err
}

func (k workloads) restartCommand() *cobra.Command {
	var w waiting
	cmd := k.command(&cobra.Command{
		Use:   "restart APP",
		Short: "Replace a workload's pods, which applies its saved changes",
		Long: `Restart rolls a workload's pods onto its variables and secrets as last saved.
No other workload is touched. For a function, write function/NAME.`,
		Example: "  offshoot app restart api\n  offshoot app restart api --wait",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			app, err := k.subject(ctx, args[0], true)
			if err != nil {
				return err
			}
			outcome, err := app.Restart(ctx, app.target, app.id)
			if err != nil {
				return err
			}
			if err := k.printOutcome(cmd, "Restart requested", app, outcome); err != nil || !w.wait {
				return err
			}
			return k.await(ctx, app.Client, app.target, w, ops.Wait{})
		},
	})
	w.flags(cmd, false, "the environment is ready again")
	return cmd
}

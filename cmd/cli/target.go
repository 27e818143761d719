package cli

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"offshoot.dev/offshoot/preview/ops"
	"offshoot.dev/offshoot/preview/view"
	"offshoot.dev/offshoot/render/model"
)

// completionPatience keeps the shell from hanging on a cluster that is out of reach.
const completionPatience = 2 * time.Second

// targetFlags adds -a and -e.
func (s *session) targetFlags(cmd *cobra.Command) {
	s.applicationFlag(cmd)
	cmd.Flags().StringVarP(&s.environment, "environment", "e", "", "the environment, or its branch (default the current branch)")
	_ = cmd.RegisterFlagCompletionFunc("environment", s.completion(s.environmentNames))
}

// applicationFlag adds -a alone.
func (s *session) applicationFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.application, "application", "a", "", "the application; --project works too (default the one of this checkout)")
	_ = cmd.RegisterFlagCompletionFunc("application", s.completion(applicationNames))
}

func (s *session) selector(change bool) ops.Selector {
	return ops.Selector{Application: s.application, Environment: s.environment, Dir: ".", Change: change}
}

// target finds the existing environment that -a, -e and the checkout point at, for reading.
func (s *session) target(ctx context.Context) (*ops.Client, *ops.Target, error) {
	return s.find(ctx, false)
}

func (s *session) find(ctx context.Context, change bool) (*ops.Client, *ops.Target, error) {
	client, err := s.client()
	if err != nil {
		return nil, nil, err
	}
	target, err := client.Find(ctx, s.selector(change))
	return client, target, err
}

// nameInPlaceOf takes an optional argument that stands for a flag.
func nameInPlaceOf(flag string, value *string, args []string) error {
	if len(args) > 0 && *value != "" && *value != args[0] {
		return usagef("the argument and %s name different things; give one of the two", flag)
	}
	if len(args) > 0 {
		*value = args[0]
	}
	return nil
}

// sameTarget repeats the flags that chose the environment, for a line to paste.
func (s *session) sameTarget(cmd *cobra.Command, t *ops.Target) string {
	var flags strings.Builder
	if s.application != "" {
		flags.WriteString(" -a " + t.Application.Name)
	}
	if s.environment != "" {
		flags.WriteString(" -e " + t.Environment.ShortName())
	}
	return flags.String() + s.sameCluster(cmd)
}

func (s *session) sameCluster(cmd *cobra.Command) (flags string) {
	for _, name := range []string{"namespace", "context", "kubeconfig"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			flags += " --" + name + " " + shellWord(flag.Value.String())
		}
	}
	return flags
}

func shellWord(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:@", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(view.Clean(text), "'", `'\''`) + "'"
}

// completion offers names from the cluster, and nothing if it cannot be asked.
func (s *session) completion(names func(context.Context, *ops.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		client, err := s.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		return names(ctx, client), cobra.ShellCompDirectiveNoFileComp
	}
}

// firstArguments limits a completion to the first n arguments.
func firstArguments(n int, complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= n {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

func applicationNames(ctx context.Context, client *ops.Client) (names []string) {
	applications, _ := client.Applications(ctx)
	for _, a := range applications {
		names = append(names, a.Name)
	}
	return names
}

func (s *session) environmentNames(ctx context.Context, client *ops.Client) (names []string) {
	application, err := client.FindApplication(ctx, s.selector(false))
	if err != nil {
		return nil
	}
	environments, _ := client.Environments(ctx, application.Name)
	for _, e := range environments {
		names = append(names, e.ShortName())
	}
	return names
}

func (s *session) workloadNames(ctx context.Context, client *ops.Client) (names []string) {
	if t, err := client.Find(ctx, s.selector(false)); err == nil {
		for _, w := range t.Environment.Status.Workloads {
			names = append(names, typedName(w.ID))
		}
	}
	return names
}

// typedName is the shortest name of a workload in the "offshoot app" commands.
func typedName(id model.WorkloadID) string {
	return strings.TrimPrefix(string(id), model.KindApp+"/")
}

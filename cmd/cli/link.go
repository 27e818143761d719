package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"offshoot.dev/offshoot/preview/ops"
	"offshoot.dev/offshoot/render/model"
)

func (k workloads) linkCommand() *cobra.Command {
	return k.linking("Link added", (*ops.Client).Link, &cobra.Command{
		Use:   "link TARGET APP",
		Short: "Give an app the address of another",
		Long: `Link gives APP a variable with TARGET's address in this environment, named for the target:
domain-service gives DOMAIN_SERVICE_URL. The link survives pushes.`,
		Example: "  offshoot app link ledger api --restart",
	})
}

func (k workloads) unlinkCommand() *cobra.Command {
	return k.linking("Link removed", (*ops.Client).Unlink, &cobra.Command{
		Use:     "unlink TARGET APP",
		Short:   "Take a link away",
		Long:    "Unlink removes a link that was made by hand, or hides one that kipper.yaml declares.",
		Example: "  offshoot app unlink ledger api --restart",
	})
}

type linkChange func(*ops.Client, context.Context, *ops.Target, model.WorkloadID, string, bool) (*ops.Outcome, error)

func (k workloads) linking(what string, change linkChange, cmd *cobra.Command) *cobra.Command {
	restart := restartFlag(cmd)
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(2), firstArguments(2, k.completion(k.workloadNames))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w, err := k.subject(cmd.Context(), args[1], true)
		if err != nil {
			return err
		}
		outcome, err := change(w.Client, cmd.Context(), w.target, w.id, args[0], *restart)
		if err != nil {
			return err
		}
		return k.printOutcome(cmd, what, w, outcome)
	}
	return k.command(cmd)
}

func (k workloads) linksCommand() *cobra.Command {
	return k.command(&cobra.Command{
		Use:     "links APP",
		Short:   "List the apps whose addresses an app receives",
		Example: "  offshoot app links api",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := k.subject(cmd.Context(), args[0], false)
			if err != nil {
				return err
			}
			links, err := w.Links(cmd.Context(), w.target, w.id)
			if err != nil {
				return err
			}
			rows := [][]string{{"TARGET", "VARIABLE", "URL", "FROM"}}
			for _, link := range links {
				from := "declared"
				if link.ByHand {
					from = "hand"
				}
				rows = append(rows, []string{link.Target, link.Variable, cmp.Or(link.URL, "(the target is gone)"), from})
			}
			return k.printTable(links, rows, w.String()+" has no links.")
		},
	})
}

package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"offshoot.dev/offshoot/preview/api"
)

func TestTheReferenceIsUpToDate(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(page), "\r\n", "\n"), Reference()); diff != "" {
		t.Errorf("run go generate ./cmd/cli:\n%s", diff)
	}
}

func TestEveryFlagInAnExampleExists(t *testing.T) {
	root := newRoot(&session{})
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(line, "|")
			words := strings.Fields(line)
			if len(words) == 0 || words[0] != "offshoot" {
				continue
			}
			found, args, err := root.Find(words[1:])
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err != nil {
				t.Errorf("%s: %v", strings.TrimSpace(line), err)
			}
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(root)
}

func TestEverySettingOfConnectIsCopied(t *testing.T) {
	copied := map[string]bool{"name": true, "force": true, "shard": true, "token-stdin": true, "wait": true, "timeout": true, "output": true}
	new(connectOptions).writeGiven(func(flag string) bool {
		copied[flag] = true
		return false
	}, &api.ApplicationSpec{})
	newConnectCommand(&session{}).Flags().VisitAll(func(flag *pflag.Flag) {
		if !copied[flag.Name] {
			t.Errorf("--%s does nothing", flag.Name)
		}
		delete(copied, flag.Name)
	})
	if len(copied) > 0 {
		t.Errorf("no flag sets %v", copied)
	}
}

package model

import (
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEveryBranchGetsAValidNameOfItsOwn(t *testing.T) {
	const hash = "-[0-9a-f]{5}"
	branches := map[string]string{}
	for branch, want := range map[string]string{
		"login":                         "login",
		"42":                            "42",
		"a-b":                           "a-b",
		"a/b":                           "a-b" + hash,
		"a--b":                          "a--b",
		"Login":                         "login" + hash,
		"feature/Login":                 "feature-login" + hash,
		"feat/A_b+c":                    "feat-a-b-c" + hash,
		"release/1.2":                   "release-1-2" + hash,
		"baseline":                      "baseline" + hash,
		"功能":                            "branch" + hash,
		"修复":                            "branch" + hash,
		"login-":                        "login" + hash,
		strings.Repeat("a", 30):         "a{30}",
		strings.Repeat("a", 31):         "a{24}" + hash,
		strings.Repeat("a", 23) + "/b":  "a{23}" + hash,
		"dependabot/npm_and_yarn/left":  "dependabot-npm-and-yarn" + hash,
		"dependabot/npm_and_yarn/right": "dependabot-npm-and-yarn" + hash,
	} {
		name := EnvironmentName(branch)
		if !regexp.MustCompile("^"+want+"$").MatchString(name) || validation.IsDNS1123Label(name) != nil {
			t.Errorf("%s is called %s, want %s", branch, name, want)
		}
		if other, taken := branches[name]; taken {
			t.Errorf("%s and %s are both called %s", branch, other, name)
		}
		branches[name] = branch
	}
}

// Live objects bear these names, so a change would remake every preview that has one.
func TestHashedNamesNeverChange(t *testing.T) {
	if got, want := EnvironmentName("feature/Login"), "feature-login-48fad"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := Shorten("a-long.name-to-cut", 13), "a-long-84397"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnObjectsNameIsCutOnlyPastItsKindsLimit(t *testing.T) {
	for _, environment := range []string{"x", strings.Repeat("e", MaxEnvironmentName)} {
		s, suffix := &Settings{Mode: ModeFull, Environment: environment}, "-preview-"+environment
		for kind, limit := range map[string]int{"Service": 63, "Job": 63, "StatefulSet": 52, "CronJob": 52} {
			fits := strings.Repeat("n", limit-len(suffix))
			if got := s.ObjectName(kind, fits); got != fits+suffix {
				t.Errorf("%s/%s is called %s", kind, fits, got)
			}
			one, other := s.ObjectName(kind, fits+"1"), s.ObjectName(kind, fits+"2")
			if one == other || len(one) != limit || !strings.HasSuffix(one, suffix) {
				t.Errorf("two long names of a %s become %s and %s", kind, one, other)
			}
		}
	}
}

func TestOnlyFullModeRenames(t *testing.T) {
	for mode, want := range map[Mode]string{
		ModeFull: "shop-previews/web-preview-x", ModeShared: "shop-preview-x/web", ModeBaseline: "live/web",
	} {
		s := &Settings{Application: "shop", Environment: "x", BaselineNamespace: "live", Mode: mode}
		if got := s.Namespace() + "/" + s.ObjectName("Service", "web"); got != want {
			t.Errorf("%s: got %s, want %s", mode, got, want)
		}
	}
}

package gitsource

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"offshoot.dev/offshoot/fixtures/gitserver"
)

func symlinks(t *testing.T, work gitserver.TestRepo, links content) {
	for name, target := range links {
		check(t, os.Symlink(target, filepath.Join(work.Dir, name)))
	}
}

// everyWay runs a test on the work tree's folder, and on its last commit both in place and fetched.
func everyWay(t *testing.T, work gitserver.TestRepo, test func(*testing.T, fs.FS)) {
	work.Push()
	remote := open(t, work.URL)
	commit := poll(t, remote, Credentials{}).Heads["main"]
	t.Run("fetched", func(t *testing.T) { test(t, must(remote.Files(commit))) })
	t.Run("local", func(t *testing.T) { test(t, must(open(t, work.Dir).Files(commit))) })
	t.Run("folder", func(t *testing.T) { test(t, must(DirFS(work.Dir))) })
}

func TestFilesBehaveAsAFileSystem(t *testing.T) {
	_, work := served(t)
	work.Write(content{"base/app.yaml": "app", "base/deep/empty": "", "base.yaml": "x", "base-2/é 功.yaml": "y"})
	symlinks(t, work, content{"base/up": "../a.txt", "shortcut": "base/deep/", "via": "shortcut/../app.yaml"})
	work.Commit("Files", nil)
	everyWay(t, work, func(t *testing.T, files fs.FS) {
		for name, want := range (content{"base/up": "one", "via": "app", "shortcut/empty": ""}) {
			if got, err := fs.ReadFile(files, name); err != nil || string(got) != want {
				t.Errorf("%s = %q, %v", name, got, err)
			}
		}
		for _, name := range []string{"absent", "a.txt/below", ".git/HEAD"} {
			if _, err := fs.Stat(files, name); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s gives %v", name, err)
			}
		}
		check(t, fstest.TestFS(files, "a.txt", "base/deep/empty", "base-2/é 功.yaml"))
	})
}

func TestWhatCannotBeReadIsListedAndNamed(t *testing.T) {
	_, work := served(t)
	outside := filepath.Join(t.TempDir(), "outside")
	check(t, os.WriteFile(outside, nil, 0o600))
	symlinks(t, work, content{"absolute": outside, "up": must(filepath.Rel(work.Dir, outside)), "loop": "loop", "dangling": "absent"})
	must(must(gitserver.Init(filepath.Join(work.Dir, "vendor"))).Commit("Inner", content{"x": "x"}))
	work.Commit("Odd", content{"big.yaml": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"})
	everyWay(t, work, func(t *testing.T, files fs.FS) {
		for name, want := range (content{
			"absolute": "outside the repository", "up/x": "symlink up leads outside", "loop": "loop",
			"vendor": "submodule", "vendor/x": "vendor is a git submodule", "big.yaml": "LFS",
		}) {
			_, err := files.Open(name)
			if wantError(t, err, want); errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s passes for absent", name)
			}
		}
		if _, err := files.Open("dangling"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a dangling link gives %v", err)
		}
		types := map[string]fs.FileMode{}
		for _, entry := range must(fs.ReadDir(files, ".")) {
			types[entry.Name()] = must(entry.Info()).Mode().Type()
		}
		if len(types) != 7 || types["vendor"] != fs.ModeIrregular || types["loop"] != fs.ModeSymlink {
			t.Errorf("entries: %v", types)
		}
	})
}

func TestDigestIsGitsID(t *testing.T) {
	work := gitserver.Local(t)
	symlinks(t, work, content{"link": "dir"})
	commit := work.Commit("First", content{"dir/file": "x"})
	files := must(open(t, work.Dir).Files(Commit(commit))).(interface{ Digest(string) (string, error) })
	for name, path := range (content{".": "", "link": "dir", "link/file": "dir/file"}) {
		if got, want := must(files.Digest(name)), work.Git("rev-parse", "HEAD:"+path); got != want {
			t.Errorf("Digest(%s) = %s, want %s", name, got, want)
		}
	}
}

func FuzzObjects(f *testing.F) {
	f.Add("100644 a\x00" + strings.Repeat("x", 20) + "40000 ..\x00" + strings.Repeat("y", 20))
	f.Add("tree 00\nparent 11\nauthor A <a> 1 +0000\ncommitter A <a> 1 +0000\n\nSubject\nBody")
	f.Fuzz(func(t *testing.T, data string) {
		if subject := parseCommitObject(data).Subject; strings.Contains(subject, "\n") {
			t.Errorf("subject %q", subject)
		}
		nodes, _ := parseTree(data)
		for _, n := range nodes {
			if _, ok := named(nodes, n.name); !ok || n.name == ".." || strings.Contains(n.name, "/") {
				t.Errorf("entry %q", n.name)
			}
		}
	})
}

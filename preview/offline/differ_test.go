package offline

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"offshoot.dev/offshoot/fixtures/gitserver"
	"offshoot.dev/offshoot/gitsource"
)

func TestDiffersSeesWhatACommitWouldChange(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	base := fstest.MapFS{
		".gitignore": file("*.o\n!keep.o\nbuild/\n/api/local\n# api\n"), "api/.gitignore": file("tmp\r\n"),
		"api/main.go": file("a\n"), "api/tracked.o": file("a"), "api/deep/x.sql": file("a"), "api-docs/a.md": file("a"), "web/[id]/a.js": file("a"),
		"api/link": {Data: []byte("main.go"), Mode: fs.ModeSymlink},
	}
	for _, tc := range []struct {
		name, path, file string
		content          *fstest.MapFile
		want             bool
	}{
		{"an edit", "api", "api/main.go", file("b\n"), true},
		{"a new file", "./api/", "api/new/new.go", file("b"), true},
		{"a removed file", "api", "api/deep/x.sql", nil, true},
		{"a link that leads elsewhere", "api", "api/link", &fstest.MapFile{Data: []byte("deep"), Mode: fs.ModeSymlink}, true},
		{"the whole repository", ".", "api-docs/a.md", file("b"), true},
		{"a neighbour with the same prefix", "api", "api-docs/a.md", file("b"), false},
		{"line endings alone", "api", "api/main.go", file("a\r\n"), false},
		{"a glob", "*/main.go", "api/main.go", file("b"), true},
		{"any depth", "**/*.sql", "api/deep/x.sql", file("b"), true},
		{"any depth, another file", "**/*.sql", "api/main.go", file("b"), false},
		{"brackets in a folder's name", "web/[id]", "web/[id]/a.js", file("b"), true},
		{"an ignored file", "api", "api/deep/x.o", file("b"), false},
		{"an ignored folder", "api", "api/build/out", file("b"), false},
		{"a file named like an ignored folder", "api", "api/build", file("b"), true},
		{"ignored from the root", "api", "api/local", file("b"), false},
		{"ignored further down", "api", "api/tmp/x", file("b"), false},
		{"let in again", "api", "api/keep.o", file("b"), true},
		{"ignored but tracked", "api", "api/tracked.o", file("b"), true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			disk := maps.Clone(base)
			if disk[tc.file] = tc.content; tc.content == nil {
				delete(disk, tc.file)
			}
			if got, err := differs(disk, base, []string{tc.path}); got != tc.want || err != nil {
				t.Errorf("differs under %s = %v, %v, want %v", tc.path, got, err, tc.want)
			}
		})
	}
}

func TestAFileThatTakesAFoldersPlaceRemovesWhatWasInIt(t *testing.T) {
	folder, file := fstest.MapFS{"api/src/a.go": {}}, fstest.MapFS{"api": {}}
	for path, want := range map[string]bool{"api": true, "api/src": true, "**/*.go": true, "**/*.sql": false} {
		removed, removedErr := differs(file, folder, []string{path})
		added, addedErr := differs(folder, file, []string{path})
		if err := errors.Join(removedErr, addedErr); removed != want || added != want || err != nil {
			t.Errorf("differs under %s = %t, and the other way %t, %v", path, removed, added, err)
		}
	}
}

func TestAFolderAndItsCommitAgreeOnPathsThroughSymlinks(t *testing.T) {
	work := gitserver.Local(t)
	pointAt := func(target string) {
		link := filepath.Join(work.Dir, "api")
		if err := errors.Join(os.RemoveAll(link), os.Symlink(target, link)); err != nil {
			t.Fatal(err)
		}
	}
	pointAt("v1")
	before := work.Commit("First", map[string]string{"v1/src/a.go": "1", "v2/src/a.go": "2"})
	checkout, checkoutErr := gitsource.FindCheckout(work.Dir)
	disk, diskErr := gitsource.DirFS(work.Dir)
	if err := errors.Join(checkoutErr, diskErr); err != nil {
		t.Fatal(err)
	}
	repository := checkout.Repository()
	for _, step := range []struct {
		name   string
		change func()
		want   bool
	}{
		{"an edit behind the link", func() { work.Write(map[string]string{"v1/src/a.go": "3"}) }, true},
		{"an edit elsewhere", func() { work.Write(map[string]string{"v2/src/a.go": "4"}) }, false},
		{"a link that leads elsewhere", func() { pointAt("v2") }, true},
	} {
		step.change()
		after := work.Commit(step.name, nil)
		base, err := repository.Files(gitsource.Commit(before))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{"api", "./api/src/", "api/src/a.go", "api/**", "api/*/*.go"} {
			committed, committedErr := repository.Differs(gitsource.Commit(before), gitsource.Commit(after), []string{path})
			onDisk, onDiskErr := differs(disk, base, []string{path})
			if err := errors.Join(committedErr, onDiskErr); committed != step.want || onDisk != step.want || err != nil {
				t.Errorf("%s, under %s: the commit differs = %t, the folder = %t, %v", step.name, path, committed, onDisk, err)
			}
		}
		before = after
	}
}

func FuzzIgnoresNeverHideATrackedFile(f *testing.F) {
	for _, seed := range []string{"*", "a/\n!a/b", "**/**/[", "/\n!\n../..", strings.Repeat("**/", 50) + "x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rules string) {
		base := fstest.MapFS{".gitignore": {Data: []byte(rules)}, "a/b/c": {Data: []byte("1")}}
		disk := fstest.MapFS{".gitignore": {Data: []byte(rules)}, "a/b/c": {Data: []byte("2")}, "a/b/new": {}}
		if got, err := differs(disk, base, []string{"a"}); !got || err != nil {
			t.Errorf("differs = %v, %v", got, err)
		}
	})
}

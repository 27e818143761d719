package gitsource

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"offshoot.dev/offshoot/gitsource/internal/odb"
)

// recentTips is how many of the last fetched commits are offered to the server: a new branch often starts at one.
const recentTips = 8

// mirror is the copy of a remote repository: its objects, and the last commit fetched for each branch.
// The tips spare the server from sending history again, and losing them costs nothing else.
type mirror struct {
	dir   string
	store *odb.Store

	// turn is a lock that can be awaited with a context. It guards the rest, and writes to the store.
	turn   chan struct{}
	tips   map[string]Commit // nil until loaded
	recent []Commit
	logged int // lines in the file of tips
}

func newMirror(dir string, bases *odb.Bases) *mirror {
	return &mirror{dir: dir, store: odb.NewStore(dir, bases), turn: make(chan struct{}, 1)}
}

func (m *mirror) clear() error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	default:
		return nil
	}
	m.tips, m.recent, m.logged = nil, nil, 0
	return m.store.Clear()
}

func (m *mirror) tipsFile() string { return filepath.Join(m.dir, "tips") }

// loadTips reads a log of "COMMIT BRANCH" lines, believing only those that the store bears out.
func (m *mirror) loadTips(has func(Commit) bool) {
	if m.tips != nil {
		return
	}
	m.tips = map[string]Commit{}
	log, _ := os.ReadFile(m.tipsFile()) // absent at first
	for line := range strings.Lines(string(log)) {
		m.logged++
		id, branch, _ := strings.Cut(strings.TrimSpace(line), " ")
		if commit, err := ParseCommit(id); err == nil && has(commit) {
			m.setTip(branch, commit)
		}
	}
}

func (m *mirror) setTip(branch string, commit Commit) {
	m.tips[branch] = commit
	m.recent = append(m.recent[max(0, len(m.recent)+1-recentTips):], commit)
}

// record notes tips that the store holds.
func (m *mirror) record(tips map[string]Commit) error {
	if len(tips) == 0 {
		return nil
	}
	for branch, commit := range tips {
		m.setTip(branch, commit)
	}
	return m.log(tips, os.O_APPEND)
}

// prune forgets deleted branches once the log has outgrown the list of branches.
func (m *mirror) prune(live map[string]Commit) error {
	if m.logged < 2*len(live)+100 {
		return nil
	}
	maps.DeleteFunc(m.tips, func(branch string, _ Commit) bool { return live[branch] == "" })
	m.logged = 0
	return m.log(m.tips, os.O_TRUNC)
}

// forget drops every tip, when the store has been replaced.
func (m *mirror) forget() error {
	m.tips, m.recent, m.logged = map[string]Commit{}, nil, 0
	return m.log(nil, os.O_TRUNC)
}

func (m *mirror) log(tips map[string]Commit, mode int) error {
	var lines []byte
	for _, branch := range slices.Sorted(maps.Keys(tips)) {
		lines = fmt.Appendf(lines, "%s %s\n", tips[branch], branch)
	}
	m.logged += len(tips)
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(m.tipsFile(), os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

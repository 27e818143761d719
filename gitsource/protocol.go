package gitsource

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// This file speaks the original version of git's fetch protocol, which every server has, and in which a listing is one
// request. go-git's client keeps every tag and pull request ref, and lacks the multi_ack that Azure DevOps demands.

const branchPrefix = "refs/heads/"

var (
	errNotGit  = errors.New("the answer is not git's; check the URL, and any proxy or sign-in page in front of it")
	errRefused = errors.New("the server refused the request")
)

// advertisement is what a server says first. It does not change once read.
type advertisement struct {
	Listing
	capabilities []string
	base         *url.URL // over HTTP, where redirects led
}

func readAdvertisement(r io.Reader) (*advertisement, error) {
	a := &advertisement{Listing: Listing{Heads: map[string]Commit{}}}
	var head Commit
	lines := pktline.NewScanner(r)
	for lines.Scan() {
		line := strings.TrimSuffix(string(lines.Bytes()), "\n")
		switch {
		case len(lines.Bytes()) == 0:
			a.Default = a.defaultBranch(head)
			return a, nil
		case strings.HasPrefix(line, "# service="):
			lines.Scan() // its flush
			continue
		case strings.HasPrefix(line, "version "), strings.HasPrefix(line, "shallow "):
			continue
		}
		line, capabilities, first := strings.Cut(line, "\x00")
		if first {
			a.capabilities = strings.Fields(capabilities)
		}
		id, ref, _ := strings.Cut(line, " ")
		commit, err := ParseCommit(id)
		if errors.Is(err, errSHA256) {
			return nil, err
		} else if err != nil {
			return nil, errNotGit
		}
		if branch, ok := strings.CutPrefix(ref, branchPrefix); ok {
			a.Heads[branch] = commit
		} else if ref == "HEAD" {
			head = commit
		}
	}
	// Without its final flush the list may be cut short, and a missing branch would pass for a deleted one.
	return nil, brokenOff(lines.Err())
}

// brokenOff explains why packets stopped before their flush.
func brokenOff(err error) error {
	var said *pktline.ErrorLine
	switch {
	case errors.As(err, &said):
		return fmt.Errorf("%w: %s", errRefused, excerpt(said.Text))
	case errors.Is(err, pktline.ErrInvalidPktLen):
		return errNotGit
	case err == nil:
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("the answer broke off: %w", err)
}

// excerpt makes a server's words fit for an error message.
func excerpt(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.200s", strings.Join(words, " "))
}

func (a *advertisement) defaultBranch(head Commit) string {
	for _, capability := range a.capabilities {
		if branch, ok := strings.CutPrefix(capability, "symref=HEAD:"+branchPrefix); ok {
			return branch
		}
	}
	// Some servers give only HEAD's commit.
	for _, branch := range append([]string{"main", "master"}, slices.Sorted(maps.Keys(a.Heads))...) {
		if head != "" && a.Heads[branch] == head {
			return branch
		}
	}
	return ""
}

func (a *advertisement) lists(heads map[string]Commit) bool {
	for branch, commit := range heads {
		if a.Heads[branch] != commit {
			return false
		}
	}
	return true
}

// toReach gives the present tips to ask for, since servers hand out nothing else. A branch that has moved on usually
// still leads to the commit, and one that was renamed still points at it.
func (a *advertisement) toReach(sets ...map[string]Commit) map[string]Commit {
	tips, elsewhere := map[string]Commit{}, map[Commit]bool{}
	for _, heads := range sets {
		for branch, commit := range heads {
			if tip, ok := a.Heads[branch]; ok {
				tips[branch] = tip
			}
			if tips[branch] != commit {
				elsewhere[commit] = true
			}
		}
	}
	if len(elsewhere) > 0 {
		for branch, tip := range a.Heads {
			if elsewhere[tip] {
				tips[branch] = tip
			}
		}
	}
	return tips
}

// request says all there is to say at once, with no rounds of negotiation. It leaves progress messages on, since
// they show that a server which takes long to build a pack is alive.
func (a *advertisement) request(wants, haves []Commit) []byte {
	var capabilities string
	for _, choices := range [][]string{{"multi_ack_detailed", "multi_ack"}, {"side-band-64k", "side-band"}, {"ofs-delta"}} {
		if i := slices.IndexFunc(choices, func(c string) bool { return slices.Contains(a.capabilities, c) }); i >= 0 {
			capabilities += " " + choices[i]
		}
	}
	var request []byte
	say := func(line string) { request = fmt.Appendf(request, "%04x%s\n", len(line)+5, line) }
	for _, commit := range distinct(wants) {
		say("want " + string(commit) + capabilities)
		capabilities = ""
	}
	request = append(request, pktline.FlushPkt...)
	for _, commit := range haves {
		say("have " + string(commit))
	}
	say("done")
	return request
}

// readPack copies the pack out of a reply, skipping acknowledgements and progress.
func readPack(pack io.Writer, reply io.Reader) error {
	const packBand, errorBand = 1, 3
	buffered := bufio.NewReader(reply)
	packets := pktline.NewScanner(buffered)
	for started := false; ; {
		if next, _ := buffered.Peek(4); !started && string(next) == "PACK" { // a server with no side band
			_, err := buffered.WriteTo(pack)
			return err
		}
		if !packets.Scan() {
			if started {
				return brokenOff(packets.Err())
			}
			return refusal(packets.Err())
		}
		switch packet := packets.Bytes(); {
		case len(packet) == 0 && started:
			_, err := buffered.WriteTo(io.Discard) // lets the connection be used again
			return err
		case bytes.HasPrefix(packet, []byte{packBand}):
			started = true
			if _, err := pack.Write(packet[1:]); err != nil {
				return err
			}
		case bytes.HasPrefix(packet, []byte{errorBand}):
			return fmt.Errorf("%w: %s", errRefused, excerpt(string(packet[1:])))
		}
	}
}

// refusal explains a reply with no pack. Some servers just hang up on a commit that they no longer offer.
func refusal(err error) error {
	if err == nil {
		return errRefused
	}
	return brokenOff(err)
}

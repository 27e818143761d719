package worker

import (
	"maps"
	"slices"
	"sync"

	"offshoot.dev/offshoot/preview/api"
)

// notices are what an application owes to pull requests that have no preview.
type notices struct {
	mu sync.Mutex
	// parted holds the reason for each farewell that is still to be told.
	parted map[int]string
	// forks says whether each fork's pull request has been told.
	forks map[int]bool
	// err is why the last comment could not be written.
	err error
}

func (n *notices) add(farewells []api.Farewell) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.parted == nil {
		n.parted = map[int]string{}
	}
	for _, farewell := range farewells {
		n.parted[farewell.Number] = farewell.Reason
	}
}

// welcome drops the farewells of pull requests that have a preview again.
func (n *notices) welcome(requests []api.PullRequest) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, request := range requests {
		delete(n.parted, request.Number)
	}
}

func (n *notices) farewells() (all []api.Farewell) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, number := range slices.Sorted(maps.Keys(n.parted)) {
		all = append(all, api.Farewell{Number: number, Reason: n.parted[number]})
	}
	return all
}

func (n *notices) isParted(number int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, parted := n.parted[number]
	return parted
}

// setForks takes the open pull requests from forks, and reports whether one of them is new.
func (n *notices) setForks(numbers []int) (news bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	forks := make(map[int]bool, len(numbers))
	for _, number := range numbers {
		told, known := n.forks[number]
		forks[number], news = told, news || !known
	}
	n.forks = forks
	return news
}

func (n *notices) untoldForks() (numbers []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for number, told := range n.forks {
		if !told {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (n *notices) told(number int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.parted, number)
	if _, isFork := n.forks[number]; isFork {
		n.forks[number] = true
	}
}

func (n *notices) failure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.err
}

func (n *notices) setFailure(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.err = err
}

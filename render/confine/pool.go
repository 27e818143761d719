package confine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A child costs tens of MiB, so a job first waits for one that is about to be free.
const (
	// queuedAfter is the wait that earns another child, while there are cores to run it.
	queuedAfter = 300 * time.Millisecond
	// stalledAfter is how long every child must have been on its job to earn one more regardless.
	stalledAfter = 1500 * time.Millisecond
	maxParallel  = 4
	maxChildren  = 12
	retireAfter  = 5 * time.Second
	queuePoll    = 25 * time.Millisecond
)

var errClosed = errors.New("the renderer is closed")

// Pool keeps one child, from its first job on, and more while jobs queue. It is safe for concurrent use.
type Pool struct {
	limits Limits

	mu       sync.Mutex
	children []*child
	idle     []*child
	queue    []chan *child
	closed   bool
}

// NewPool returns a pool with no child yet.
func NewPool(limits Limits) *Pool { return &Pool{limits: limits} }

// Run has a child do a job, and answers its questions with ask. An error that is the
// job's own fault is a *JobError.
func (p *Pool) Run(ctx context.Context, job []byte, ask Ask) ([]byte, error) {
	result, err := p.try(ctx, job, ask)
	if _, final := errors.AsType[*JobError](err); err == nil || final || ctx.Err() != nil {
		return result, err
	}
	// The child may have been killed from outside while it was idle.
	return p.try(ctx, job, ask)
}

func (p *Pool) try(ctx context.Context, job []byte, ask Ask) ([]byte, error) {
	c, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	result, err := c.run(ctx, job, ask, p.limits)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.forget(c)
	} else {
		p.release(c)
	}
	return result, err
}

// Close ends every child. Jobs that are running fail.
func (p *Pool) Close() {
	p.mu.Lock()
	children := p.children
	p.children, p.idle, p.closed = nil, nil, true
	p.mu.Unlock()
	for _, c := range children {
		c.stop()
	}
}

func (p *Pool) acquire(ctx context.Context) (*child, error) {
	turn, since := make(chan *child, 1), time.Now()
	p.mu.Lock()
	p.queue = append(p.queue, turn)
	p.mu.Unlock()
	ticker := time.NewTicker(queuePoll)
	defer ticker.Stop()
	for {
		if err := p.advance(ctx, turn, time.Since(since)); err != nil {
			return nil, err
		}
		select {
		case c := <-turn:
			return c, nil
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// advance finds a child for the job at the head of the queue. With an error, turn has left the queue.
func (p *Pool) advance(ctx context.Context, turn chan *child, waited time.Duration) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := slices.Index(p.queue, turn)
	switch {
	case place < 0:
	case p.closed:
		err = errClosed
	case ctx.Err() != nil:
		err = ctx.Err()
	case len(p.idle) > 0:
		// The most recently used, so that the others can retire.
		c := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		c.retire.Stop()
		p.release(c)
	case place == 0 && p.needsAnother(waited):
		err = p.grow()
	}
	if err != nil {
		p.queue = slices.Delete(p.queue, place, place+1)
	}
	return err
}

func (p *Pool) needsAnother(waited time.Duration) bool {
	if waited >= queuedAfter && len(p.children) < max(2, min(runtime.GOMAXPROCS(0), maxParallel)) {
		return true
	}
	return len(p.children) < maxChildren && !slices.ContainsFunc(p.children, func(c *child) bool {
		return time.Since(c.busySince) < stalledAfter
	})
}

func (p *Pool) grow() error {
	c, err := startChild()
	if err != nil {
		return fmt.Errorf("start the rendering process: %w", err)
	}
	p.children = append(p.children, c)
	p.release(c)
	return nil
}

// release gives a free child to the job that has waited longest, or lets it rest.
func (p *Pool) release(c *child) {
	if len(p.queue) > 0 {
		c.busySince = time.Now()
		p.queue[0] <- c
		p.queue = p.queue[1:]
		return
	}
	p.idle = append(p.idle, c)
	c.retire = time.AfterFunc(retireAfter, func() { p.retire(c) })
}

// retire ends an idle child, unless it is the last that is free.
func (p *Pool) retire(c *child) {
	p.mu.Lock()
	extra := len(p.idle) > 1 && slices.Contains(p.idle, c)
	if extra {
		p.forget(c)
	} else if len(p.children) > 1 && slices.Contains(p.idle, c) {
		c.retire.Reset(retireAfter)
	}
	p.mu.Unlock()
	if extra {
		c.stop()
	}
}

func (p *Pool) forget(c *child) {
	is := func(other *child) bool { return other == c }
	p.children, p.idle = slices.DeleteFunc(p.children, is), slices.DeleteFunc(p.idle, is)
}

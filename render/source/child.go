package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"offshoot.dev/offshoot/render/confine"
	"offshoot.dev/offshoot/render/document"
	"offshoot.dev/offshoot/render/helm"
	"offshoot.dev/offshoot/render/kipper"
	"offshoot.dev/offshoot/render/kustomize"
	"offshoot.dev/offshoot/render/model"
	"offshoot.dev/offshoot/render/nezal"
)

const askTheTool = "run kustomize build or helm template on this folder for details"

const (
	// inProcessBytes is how much is parsed with no child. Dense YAML takes a hundred times its size in memory.
	inProcessBytes = 512 << 10
	maxParsers     = 4
	// maxReplyBytes bounds what a child can make its parent hold.
	maxReplyBytes = 32 << 20
)

// job is a chart, a kustomization's folder, files of plain manifests, a kipper.yaml, or the folder of the nezal files.
type job struct {
	Chart         *helm.Input
	Kustomization string
	Manifests     []string
	Kipper        *kipperJob
	Overlay       string
}

type kipperJob struct {
	File   string
	Inputs kipper.Inputs
}

type outcome struct {
	Declared model.Declared
	Problems model.Problems
}

// ServeChild must be called first in main, and in the TestMain of any package that uses a
// Reader. It returns at once, unless this process is a Reader's child.
func ServeChild() {
	confine.Serve(func(request []byte, ask confine.Ask) []byte {
		reply, err := json.Marshal(work(request, ask))
		if len(reply) > maxReplyBytes {
			what := fmt.Sprintf("what is rendered passes the limit of %d MiB", maxReplyBytes>>20)
			reply, err = json.Marshal(outcome{Problems: model.Problems{{What: what, Fix: "split the application"}}})
		}
		if err != nil {
			return nil
		}
		return reply
	})
}

func work(request []byte, ask confine.Ask) (out outcome) {
	defer func() {
		// The panic's text may quote the input.
		if recover() != nil {
			out = outcome{Problems: model.Problems{{What: "rendering gave up", Fix: askTheTool}}}
		}
	}()
	var j job
	if err := json.Unmarshal(request, &j); err != nil {
		panic(err)
	}
	return j.do(ask)
}

func (j job) do(ask confine.Ask) (out outcome) {
	files := askedFS{ask, topicList}
	switch {
	case j.Chart != nil:
		out.Declared, out.Problems = helm.Render(files, *j.Chart, askedHost{ask})
	case j.Kustomization != "":
		out.Declared.Objects, out.Problems = kustomize.Build(files, j.Kustomization)
	case j.Kipper != nil:
		out.Declared, out.Problems = readKipper(files, *j.Kipper)
	case j.Overlay != "":
		out.Declared.Overlay, out.Problems = nezal.Read(askedFS{ask, topicNarrowList}, j.Overlay)
	default:
		out.Declared.Objects, out.Problems = readManifests(files, j.Manifests)
	}
	out.Problems = fewest(out.Problems)
	return out
}

func readKipper(files fs.FS, j kipperJob) (model.Declared, model.Problems) {
	data, err := fs.ReadFile(files, j.File)
	if err != nil {
		return model.Declared{}, model.Problems{document.Unreadable(j.File, err)}
	}
	declared, problems := kipper.Read(j.File, data, j.Inputs)
	return *declared, problems
}

// parse does a job that only parses files. It needs no child unless those turn out to be large.
func (r *reading) parse(ctx context.Context, file string, j job) (*model.Declared, error) {
	left := inProcessBytes
	r.parsing <- struct{}{}
	out := j.do(func(q confine.Question) (answer confine.Answer) {
		if left >= 0 {
			answer = r.witness.ask(q)
		}
		if q.Topic == topicRead {
			left -= len(answer.Data)
		}
		if left < 0 {
			return confine.Answer{Failure: "left to a child"}
		}
		return answer
	})
	<-r.parsing
	if left < 0 {
		return r.confined(ctx, file, j)
	}
	r.problems = append(r.problems, out.Problems...)
	return &out.Declared, nil
}

// confined has a child do a job. Problems that have no place of their own are put at file.
func (r *reading) confined(ctx context.Context, file string, j job) (*model.Declared, error) {
	request, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	reply, err := r.run(ctx, request)
	if stopped, ok := errors.AsType[*confine.JobError](err); ok {
		fix := "look for a loop or a recursion that does not end, or split the application"
		switch {
		case stopped.Limit == "":
			fix = askTheTool
		case j.Chart == nil && j.Kustomization == "":
			fix = "make the files smaller"
		}
		r.hitLimit = r.hitLimit || stopped.Limit != ""
		r.problems.Add(model.Origin{File: file}, stopped.Error(), fix)
		return &model.Declared{}, nil
	}
	var out outcome
	if err == nil {
		err = json.Unmarshal(reply, &out)
	}
	if err != nil {
		return nil, fmt.Errorf("render %s: %w", file, err)
	}
	for _, problem := range out.Problems {
		if problem.File == "" {
			problem.File = file
		}
		r.problems = append(r.problems, problem)
	}
	return &out.Declared, nil
}

// run repeats a job for as long as it lacks archives.
func (r *reading) run(ctx context.Context, request []byte) ([]byte, error) {
	archives := archives{download: r.in.Chart, held: map[string][]byte{}}
	ask := func(q confine.Question) confine.Answer {
		if q.Topic == topicArchive {
			return archives.answer(q.Name)
		}
		return r.witness.ask(q)
	}
	for {
		reply, err := r.pool.Run(ctx, confine.Job{Request: request, Ask: ask, Urgent: r.in.Urgent})
		if err != nil || len(archives.wanted) == 0 {
			return reply, err
		}
		if err := archives.fetch(ctx); err != nil {
			return nil, err
		}
	}
}

// askedHost is the environment as a chart in the child sees it.
type askedHost struct{ ask confine.Ask }

func (h askedHost) Seed() []byte { return h.ask(confine.Question{Topic: topicSeed}).Data }

func (h askedHost) Recall(key string) (string, bool) {
	answer := h.ask(confine.Question{Topic: topicRecall, Name: key})
	return string(answer.Data), !answer.Missing
}

func (h askedHost) Keep(key, value string) string {
	return string(h.ask(confine.Question{Topic: topicKeep, Name: key, Data: []byte(value)}).Data)
}

func (h askedHost) Previous(kind, name string) ([]model.Body, error) {
	var bodies []model.Body
	answer := h.ask(confine.Question{Topic: topicPrevious, Name: kind + "/" + name})
	return bodies, errors.Join(failureOf(answer), json.Unmarshal(answer.Data, &bodies))
}

func (h askedHost) Archive(repository, name, version string) ([]byte, error) {
	answer := h.ask(confine.Question{Topic: topicArchive, Name: strings.Join([]string{name, version, repository}, " ")})
	return answer.Data, failureOf(answer)
}

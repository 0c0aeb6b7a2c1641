// Command cooccur finds, for each word, the word that most often shares a line with it.
//
//	urmia run -t ./cooccur -s cooccur --workers 2 --servers 2 -r @sort books
//
// Each server keeps a Misra-Gries sketch for each of its words, so memory does not grow with the
// number of pairs. The same program is both the workers and the servers.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"

	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/logic"
)

// A sketch keeps every neighbour that makes up more than one in sketchSize+1 of a word's.
type sketch map[string]int

const sketchSize = 64

func (s sketch) add(neighbour string) {
	if s[neighbour]++; len(s) > sketchSize {
		for other := range s {
			if s[other]--; s[other] == 0 {
				delete(s, other)
			}
		}
	}
}

func worker(w *logic.Worker[string, int, string]) logic.WorkerLogic[string, string, int] {
	return logic.WorkerLogic[string, string, int]{OnRecord: func(line string) {
		words := strings.Fields(line)
		for _, word := range words {
			for _, neighbour := range words {
				if neighbour != word {
					w.Push(word, neighbour)
				}
			}
		}
	}}
}

func server(s *logic.Server[string, int]) logic.ServerLogic[string, int, string] {
	sketches := map[string]sketch{}
	return logic.ServerLogic[string, int, string]{
		OnPush: func(_ int, word, neighbour string) {
			if sketches[word] == nil {
				sketches[word] = sketch{}
			}
			sketches[word].add(neighbour)
		},
		Close: func() {
			for word, seen := range sketches {
				if neighbours := slices.Sorted(maps.Keys(seen)); len(neighbours) > 0 {
					best := slices.MaxFunc(neighbours, func(a, b string) int { return seen[a] - seen[b] })
					s.Emit(fmt.Sprintf("%s\t%s\t%d", word, best, seen[best]))
				}
			}
		},
	}
}

func main() {
	program := logic.Program[string, string, int, string]{Records: logic.Lines, Worker: worker, Server: server}
	if err := program.Run(context.Background(), ps.Config{}); err != nil {
		log.Fatal(err)
	}
}

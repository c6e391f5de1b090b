// Command kvstore is a small database for the example's pods to run. It keeps each key in a file.
package main

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	keys     = "/data/keys"
	maxValue = 1 << 20
)

func main() {
	err := errors.New("usage: kvstore migrate|serve")
	switch {
	case len(os.Args) != 2:
	case os.Args[1] == "migrate":
		err = os.MkdirAll(keys, 0o770)
	case os.Args[1] == "serve":
		err = serve()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	root, err := os.OpenRoot(keys)
	if err != nil {
		return fmt.Errorf("the volume has not been migrated: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /keys/", http.StripPrefix("/keys/", http.FileServerFS(root.FS())))
	mux.HandleFunc("PUT /keys/{key}", func(w http.ResponseWriter, r *http.Request) {
		value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxValue))
		if err == nil {
			err = root.WriteFile(r.PathValue("key"), value, 0o660)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	mux.HandleFunc("GET /settings/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, os.Getenv("SETTING_"+r.PathValue("name")))
	})

	server := &http.Server{Addr: ":5000", Handler: withPassword(os.Getenv("PASSWORD"), mux), ReadHeaderTimeout: 10 * time.Second}
	stopping, failed := make(chan os.Signal, 1), make(chan error, 1)
	signal.Notify(stopping, syscall.SIGTERM)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case <-stopping:
		return server.Close()
	case err := <-failed:
		return err
	}
}

func withPassword(password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		if password == "" || subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			http.Error(w, "wrong password", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

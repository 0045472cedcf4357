apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: $NAME
spec:
  selector:
    matchLabels: {app: $NAME}
  template:
    metadata:
      labels: {app: $NAME}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: server
          image: postgres:test
          env:
            - {name: PGDATA, value: /data/postgres}
          # The shell stays as process 1, which no rule could stop.
          command:
            - sh
            - -ec
            - |
              test -e $PGDATA || initdb --data-checksums --auth=trust --no-sync
              rm -f $PGDATA/postmaster.pid
              postgres -c jit=off
              exit
          volumeMounts:
            - {name: data, mountPath: /data}
        - name: writer
          image: postgres:test
          env:
            - {name: PGHOST, value: 127.0.0.1}
          command:
            - sh
            - -c
            - |
              until pg_isready; do sleep 1; done
              psql --command 'table pgbench_branches' || pgbench --initialize
              while true; do pgbench --no-vacuum --client 2 --rate 50 --time 600; sleep 1; done
  volumeClaimTemplates:
    - metadata:
        name: data
        labels: {app: $NAME}
      spec:
        storageClassName: $CLASS
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
# The local driver copies one file after another, so the server must hold still.
# The file /data/frozen only shows the tests that a snapshot was cut between the two rules.
apiVersion: stork.libopenstorage.org/v1alpha1
kind: Rule
metadata:
  name: freeze
rules:
  - podSelector: {app: db}
    container: server
    actions:
      - {type: command, value: psql --command checkpoint}
      - type: command
        background: true
        value: kill -STOP $(head -1 $PGDATA/postmaster.pid) && kill -STOP $(pidof postgres) && touch /data/frozen && ${WAIT_CMD}
---
apiVersion: stork.libopenstorage.org/v1alpha1
kind: Rule
metadata:
  name: thaw
rules:
  - podSelector: {app: db}
    container: server
    actions:
      - {type: command, value: rm -f /data/frozen && kill -CONT $(pidof postgres)}

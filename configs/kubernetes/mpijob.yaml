# One diagnosis under the Kubeflow MPI Operator. Set the image, the number of workers, and the
# resources that your cluster's GPU and RDMA device plugins offer. The report is the launcher's log.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: culprit
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: Running
    # A culprit is exit status 1, which is an answer and no reason to try again.
    backoffLimit: 0
  launcherCreationPolicy: WaitForWorkersReady
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: culprit
              command: [culprit, launch, --hostfile, /etc/mpi/hostfile, --out, /tmp/run]
              env:
                - { name: OMPI_ALLOW_RUN_AS_ROOT, value: "1" }
                - { name: OMPI_ALLOW_RUN_AS_ROOT_CONFIRM, value: "1" }
    Worker:
      replicas: 8
      template:
        spec:
          containers:
            - name: worker
              image: culprit
              securityContext:
                capabilities:
                  add: [IPC_LOCK] # to register memory with the NICs
              resources:
                limits:
                  nvidia.com/gpu: 8 # all of them, so that each worker has a node to itself
                  rdma/rdma_shared_device_a: 1
              readinessProbe:
                tcpSocket: { port: 22 }
              volumeMounts:
                - { name: shm, mountPath: /dev/shm }
          volumes:
            - name: shm
              emptyDir: { medium: Memory }

logs=$REPOSITORY/tests/logs
cp "$logs/clean.csv" gpu.csv
cp "$logs/table-in-job.log" slurm-4711.out
cp "$logs/no-header.csv" bare.csv
cp "$logs/pdsh.log" nodes.log

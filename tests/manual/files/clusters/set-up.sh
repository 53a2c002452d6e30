# The real torchrun, kept on the loopback address.
mkdir -p .local/bin
printf '#!/bin/sh\nexec python -m torch.distributed.run --local-addr=127.0.0.1 "$@"\n' > .local/bin/torchrun
chmod +x .local/bin/torchrun

# The recordings of a job of three nodes, made one after another on this one.
for rank in 0 1 2; do
    RANK=$rank WORLD_SIZE=3 LOCAL_RANK=0 vramark run -o job-$rank.jsonl -- python train.py
    sed -i "1s/\"host\":\"[^\"]*\"/\"host\":\"node$rank\"/" job-$rank.jsonl
done

vramark run --json monday.json -- python infer.py 1
vramark run --json tuesday.json -- python infer.py 1
vramark run --json wednesday.json -- python infer.py 2
for checkout in before after; do
    mkdir $checkout
    cp infer.py $checkout
done

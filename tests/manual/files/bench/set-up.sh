python make_model.py
seq 200000 > data.bin

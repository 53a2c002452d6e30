fn main() {
    vramark_cli::main()
}

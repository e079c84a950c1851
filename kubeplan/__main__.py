from kubeplan.main import main

main()
